use std::str::FromStr;

use domain::{
    base::{MessageBuilder, Name, Rtype},
    rdata::{A, AllRecordData},
};
use serde_json::json;

use super::*;

const OUTSIDE: &str = "192.0.2.1";

async fn socket() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// Answers everything with `code`, after an answer to some other query. With `None` it never answers.
async fn name_server(code: Option<Rcode>) -> Server {
    let (socket, address) = socket().await;
    tokio::spawn(async move {
        let mut buffer = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut buffer).await {
            let Some(code) = code else { continue };
            let query = Message::from_octets(buffer[..length].to_vec()).unwrap();
            let mut stray = MessageBuilder::new_vec().start_answer(&query, Rcode::NXDOMAIN).unwrap();
            stray.header_mut().set_id(!query.header().id());
            socket.send_to(&stray.finish(), client).await.unwrap();

            let mut answer = MessageBuilder::new_vec().start_answer(&query, code).unwrap();
            if let Some(question) = query.first_question().filter(|_| code == Rcode::NOERROR) {
                answer.push((question.qname(), 5, A::from_str(OUTSIDE).unwrap())).unwrap();
            }
            socket.send_to(&answer.finish(), client).await.unwrap();
        }
    });
    Server(address)
}

/// A socket that is connected to a new proxy.
async fn client_of(servers: Vec<Server>, page: &Page) -> UdpSocket {
    let settings = Settings { port: 0, upstream: Upstream::Fixed(servers), networks: Vec::new(), log: true };
    let ((proxy, address), (client, _)) = (socket().await, socket().await);
    tokio::spawn(Proxy::new(settings, page.clone()).serve(proxy));
    client.connect(address).await.unwrap();
    client
}

fn query(name: &str, of: Rtype) -> Vec<u8> {
    let mut query = MessageBuilder::new_vec().question();
    query.header_mut().set_id(4711);
    query.push((Name::<Vec<u8>>::from_str(name).unwrap(), of)).unwrap();
    query.finish()
}

/// The code of the answer, and then its records.
async fn ask(client: &UdpSocket, name: &str, of: Rtype) -> String {
    let (query, mut buffer) = (Message::from_octets(query(name, of)).unwrap(), Vec::with_capacity(512));
    client.send(query.as_slice()).await.unwrap();
    client.recv_buf(&mut buffer).await.unwrap();
    let answer = Message::from_octets(buffer).unwrap();
    assert!(answer.is_answer(&query));
    let records = answer.answer().unwrap().limit_to::<AllRecordData<_, _>>();
    records.fold(answer.header().rcode().to_string(), |text, record| format!("{text} {}", record.unwrap().data()))
}

fn page(name: &str, ips: &[&str]) -> String {
    json!({"ttl": 30, "records": [{"name": name, "ips": ips}]}).to_string()
}

#[tokio::test]
async fn mesh_names_are_answered_as_they_change_and_others_passed_on() {
    let names = Page::default();
    let client = client_of(vec![name_server(Some(Rcode::NOERROR)).await], &names).await;
    let outside = format!("NOERROR {OUTSIDE}");
    assert_eq!(ask(&client, "api.mesh", Rtype::A).await, outside);

    names.set(page("api_shop_svc_80.mesh", &["240.0.0.1", "fd00::1"]));
    assert_eq!(ask(&client, "API_shop_svc_80.Mesh", Rtype::A).await, "NOERROR 240.0.0.1");
    assert_eq!(ask(&client, "api_shop_svc_80.mesh", Rtype::AAAA).await, "NOERROR fd00::1");
    assert_eq!(ask(&client, "api_shop_svc_80.mesh", Rtype::SRV).await, outside);

    names.set(page("api.mesh", &["240.0.0.2"]));
    assert_eq!(ask(&client, "api_shop_svc_80.mesh", Rtype::A).await, outside);
    assert_eq!(ask(&client, "api.mesh", Rtype::AAAA).await, "NOERROR");
    names.set("{".into());
    assert_eq!(ask(&client, "api.mesh", Rtype::A).await, "NOERROR 240.0.0.2");

    names.set(page("api.mesh", &["240.0.0.3"; 100]));
    assert!(ask(&client, "api.mesh", Rtype::A).await.starts_with("NOERROR 240.0.0.3 240.0.0.3"));
}

#[tokio::test]
async fn a_server_that_fails_or_is_silent_gives_way_to_the_next() {
    let [silent, refusing, sound] = [None, Some(Rcode::REFUSED), Some(Rcode::NXDOMAIN)].map(name_server);
    let (silent, refusing, sound) = tokio::join!(silent, refusing, sound);
    for (servers, expected) in
        [(vec![silent, refusing, sound], "NXDOMAIN"), (vec![refusing], "REFUSED"), (vec![], "SERVFAIL")]
    {
        assert_eq!(ask(&client_of(servers, &Page::default()).await, "web.test", Rtype::A).await, expected);
    }
}

#[test]
fn a_damaged_query_gets_a_sound_answer_or_none() {
    let records: Records = serde_json::from_str(&page("api.mesh", &["240.0.0.1"])).unwrap();
    let (whole, mut answered) = (query("api.mesh", Rtype::A), 0);
    for (at, byte) in (0..whole.len()).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
        let mut changed = whole.clone();
        changed[at] = byte;
        for query in [changed[..=at].to_vec(), changed].into_iter().filter_map(|it| Message::from_octets(it).ok()) {
            answered += usize::from(records.answer(&query).is_some());
            for answer in [records.answer(&query), failure(&query, Rcode::SERVFAIL)].into_iter().flatten() {
                assert_eq!(Message::from_octets(answer).unwrap().header().id(), query.header().id());
            }
        }
    }
    assert!(answered > 0);
}

#[test]
fn name_servers_are_read_as_the_c_library_reads_them() {
    let text =
        "#nameserver 192.0.2.9\r\nsearch a.test\r\nnameserver\t192.0.2.1 ; one\r\nnameserver bad..\nnameserver ::1#two";
    assert_eq!(name_servers(text), ["192.0.2.1", "[::1]:53"].map(|server| server.parse().unwrap()));
}
