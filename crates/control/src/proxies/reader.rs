//! The stream on which a proxy's launcher reads its own settings. It may reach another replica than Envoy's does, so
//! it registers nothing, counts as no connection and gets no certificate.

use std::sync::Arc;

use tokio::sync::watch;
use ursa_envoy::ProxyConfig;
use ursa_model::Key;
use ursa_store::Snapshot;

use super::{Error, Shared, credential::Credential, link::dismissed, metadata::Introduction, own_resource};
use crate::driver::Attachment;

pub(super) struct Ticket {
    credential: Credential,
    dismissal: watch::Sender<Option<Error>>,
}

/// An admitted launcher. Dropping it disconnects.
pub struct Reader {
    shared: Arc<Shared>,
    key: Key,
    ticket: Arc<Ticket>,
    attachment: Attachment,
}

impl Reader {
    pub fn config(&self) -> watch::Receiver<Option<Arc<ProxyConfig>>> {
        self.attachment.config.clone()
    }

    /// As [`super::Connection::caught_up`].
    pub fn caught_up(&self) -> impl Future<Output = ()> + use<> {
        self.shared.clone().caught_up(self.key.clone())
    }

    /// Resolves when the stream must end.
    pub async fn dismissed(&self) -> Error {
        dismissed(&self.ticket.dismissal).await
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let readers = &mut self.shared.state.lock().readers;
        let Some(tickets) = readers.get_mut(&self.key) else { return };
        tickets.retain(|other| !Arc::ptr_eq(other, &self.ticket));
        if tickets.is_empty() {
            readers.remove(&self.key);
        }
    }
}

impl Shared {
    /// Refuses the tokens that Envoy's stream is refused with, so that the launcher can say why.
    pub(super) async fn admit_reader(
        self: Arc<Self>,
        Introduction { key, resource, node, .. }: Introduction,
        credential: Credential,
    ) -> Result<Reader, Error> {
        if let Some(text) = &resource {
            let resource = own_resource(self.store.registry(), &key, text).map_err(Error::Invalid)?;
            credential.may_bring(&resource)?;
            credential.admits(&self.store.snapshot(), &resource)?;
        }
        // Envoy may have yet to register it, and only the stored resource says whose it is.
        _ = self.store.watch().wait_for(|snapshot| snapshot.contains(&key)).await;

        let ticket = Arc::new(Ticket { credential, dismissal: watch::Sender::new(None) });
        self.state.lock().readers.entry(key.clone()).or_default().push(ticket.clone());
        let attachment = self.driver.attach_launcher(key.clone(), node);
        let reader = Reader { shared: self, key, ticket, attachment };
        reader.ticket.credential.still_holds(&reader.shared.store.snapshot(), &reader.key)?;
        Ok(reader)
    }

    pub(super) fn review_readers(&self, snapshot: &Snapshot, key: &Key) {
        let tickets = self.state.lock().readers.get(key).cloned().unwrap_or_default();
        for ticket in tickets {
            if let Err(reason) = ticket.credential.still_holds(snapshot, key) {
                ticket.dismissal.send_replace(Some(reason));
            }
        }
    }
}
