use std::path::PathBuf;

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use ursa_model::Registry;

use crate::{
    OpenError, SqlLedger,
    connection::{Connections, Target},
    schema,
};

/// A database that any number of replicas share. It has no `Debug`, because of the password.
#[derive(Clone, Default)]
pub struct Postgres {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    pub database: String,
    pub tls: TlsMode,
    pub ca_file: Option<PathBuf>,
    pub client_cert_file: Option<PathBuf>,
    pub client_key_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsMode {
    #[default]
    Disable,
    /// Encrypts, and trusts any server.
    VerifyNone,
    /// Checks who signed the server's certificate, but not its name.
    VerifyCa,
    VerifyFull,
}

impl Postgres {
    /// Refuses a schema other than this build's, so that an upgrade is always someone's decision.
    pub async fn open(&self, registry: Registry) -> Result<SqlLedger, OpenError> {
        let connections = self.connections();
        let mut connection = connections.connect().await?;
        schema::check(&mut connection).await?;
        connections.give_back(connection);
        Ok(SqlLedger::new(connections, registry, None))
    }

    /// Returns the schema's version.
    pub async fn migrate(&self) -> Result<i64, OpenError> {
        schema::migrate(&mut self.connections().connect().await?).await
    }

    pub(crate) fn connections(&self) -> Connections {
        Connections::new(Target::Postgres(Box::new(self.options())))
    }

    pub(crate) fn options(&self) -> PgConnectOptions {
        let mode = match self.tls {
            TlsMode::Disable => PgSslMode::Disable,
            TlsMode::VerifyNone => PgSslMode::Require,
            TlsMode::VerifyCa => PgSslMode::VerifyCa,
            TlsMode::VerifyFull => PgSslMode::VerifyFull,
        };
        let mut options = PgConnectOptions::new_without_pgpass()
            .host(&self.host)
            .port(self.port)
            .username(&self.user)
            .password(&self.password)
            .database(&self.database)
            .application_name("ursa-cp")
            .ssl_mode(mode)
            // A pooler refuses the one, and would let a named statement outlive its client's turn.
            .extra_float_digits(None)
            .statement_cache_capacity(0)
            .disable_statement_logging();
        if let Some(path) = &self.ca_file {
            options = options.ssl_root_cert(path);
        }
        if let Some(path) = &self.client_cert_file {
            options = options.ssl_client_cert(path);
        }
        if let Some(path) = &self.client_key_file {
            options = options.ssl_client_key(path);
        }
        options
    }
}
