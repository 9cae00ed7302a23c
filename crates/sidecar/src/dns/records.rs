//! The mesh's names, and the answers for them.

use std::{collections::HashMap, net::IpAddr};

use domain::{
    base::{
        Message, MessageBuilder, Rtype,
        iana::{Class, Opcode, Rcode},
        message_builder::AnswerBuilder,
    },
    rdata::{A, Aaaa},
};
use serde::Deserialize;

/// What every client can take. Any of a service's addresses leads to it, so those that do not fit are left out.
const LARGEST_ANSWER: usize = 512;

#[derive(Default, Deserialize)]
#[serde(from = "Listed")]
pub struct Records {
    /// By lower-case name.
    addresses: HashMap<String, Vec<IpAddr>>,
    ttl: u32,
}

#[derive(Deserialize)]
struct Listed {
    records: Option<Vec<Record>>,
    ttl: u32,
}

#[derive(Deserialize)]
struct Record {
    name: String,
    ips: Vec<String>,
}

impl From<Listed> for Records {
    fn from(Listed { records, ttl }: Listed) -> Self {
        let entry =
            |Record { name, ips }| (name.to_ascii_lowercase(), ips.iter().filter_map(|ip| ip.parse().ok()).collect());
        Self { addresses: records.into_iter().flatten().map(entry).collect(), ttl }
    }
}

impl Records {
    /// `None` unless it asks for the addresses of a name in the mesh. That name may be an external service's real one,
    /// whose other records only its own servers have.
    pub fn answer(&self, query: &Message<Vec<u8>>) -> Option<Vec<u8>> {
        let question = query.sole_question().ok().filter(|question| question.qclass() == Class::IN)?;
        if query.header().opcode() != Opcode::QUERY || ![Rtype::A, Rtype::AAAA].contains(&question.qtype()) {
            return None;
        }
        let addresses = self.addresses.get(&question.qname().to_string().to_ascii_lowercase())?;
        let mut answer = reply(query, Rcode::NOERROR)?;
        answer.header_mut().set_aa(true);
        answer.set_push_limit(LARGEST_ANSWER);
        for address in addresses {
            _ = match (*address, question.qtype()) {
                (IpAddr::V4(ip), Rtype::A) => answer.push((question.qname(), self.ttl, A::new(ip))),
                (IpAddr::V6(ip), Rtype::AAAA) => answer.push((question.qname(), self.ttl, Aaaa::new(ip))),
                _ => Ok(()),
            };
        }
        Some(answer.finish())
    }
}

pub fn failure(query: &Message<Vec<u8>>, code: Rcode) -> Option<Vec<u8>> {
    reply(query, code).map(AnswerBuilder::finish)
}

fn reply(query: &Message<Vec<u8>>, code: Rcode) -> Option<AnswerBuilder<Vec<u8>>> {
    let mut reply = MessageBuilder::new_vec().start_answer(query, code).ok()?;
    // Without this, resolvers take an empty answer for a referral, and try their next server.
    reply.header_mut().set_ra(true);
    Some(reply)
}
