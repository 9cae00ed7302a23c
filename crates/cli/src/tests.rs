use std::sync::mpsc;

use axum::{Router, extract::Request, http::StatusCode};
use ursa_model::core_kinds;

use super::*;

#[derive(Subcommand)]
enum Nothing {}

/// A server whose answers come from a function of each request's method and URL.
struct Server {
    folder: tempfile::TempDir,
    requests: mpsc::Receiver<String>,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    fn start(answer: fn(&str) -> (u16, Value)) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let (log, requests) = mpsc::channel();
        let router = Router::new().fallback(async move |request: Request| {
            let line = format!("{} {}", request.method(), request.uri());
            let (status, body) = answer(&line);
            log.send(line).unwrap();
            (StatusCode::from_u16(status).unwrap(), body.to_string())
        });
        runtime.spawn(axum::serve(listener, router).into_future());
        let server = Self { folder: tempfile::tempdir().unwrap(), requests, _runtime: runtime };
        server.run(&format!("config control-planes add --name test --skip-check --address {address}")).unwrap();
        server
    }

    fn parse(&self, command: &str) -> (Session, Command<Nothing>) {
        let folder = self.folder.path().display();
        let line = format!("ursactl --config-file {folder}/config {}", command.replace("FOLDER", &folder.to_string()));
        let Cli { global, command } = Cli::try_parse_from(line.split(' ')).unwrap();
        (Session::new(global, Registry::new(core_kinds())), command)
    }

    fn run(&self, command: &str) -> Result<()> {
        let (session, command) = self.parse(command);
        run(&session, command, |_| Ok(()))
    }

    fn writes(&self) -> Vec<String> {
        self.requests.try_iter().filter(|line| !line.starts_with("GET")).collect()
    }
}

#[test]
fn the_command_line_is_well_formed() {
    Cli::<Nothing>::command().debug_assert();
}

#[test]
fn without_atomic_apply_everything_is_validated_and_then_put_with_meshes_first() {
    let server = Server::start(|line| if line.starts_with("PUT") { (201, json!({})) } else { (404, json!({})) });
    let file = server.folder.path().join("a.yaml");
    let documents = "{type: Secret, mesh: m, name: s, data: YQ==}\n---\n{type: Mesh, name: m}\n";
    std::fs::write(&file, format!("{documents}---\n{{type: Mesh, name: n, mlts: {{}}}}")).unwrap();
    assert!(server.run("apply -f FOLDER").is_err());
    assert_eq!(server.writes(), [""; 0]);

    std::fs::write(&file, documents).unwrap();
    server.run("apply -f FOLDER").unwrap();
    assert_eq!(server.writes(), ["POST /_apply", "PUT /meshes/m", "PUT /meshes/m/secrets/s"]);
}

#[test]
fn a_listing_follows_every_page() {
    let server = Server::start(|line| match line.rsplit_once("offset=").unwrap().1 {
        "0" => (200, json!({"total": 3, "items": [1, 2], "next": "more"})),
        _ => (200, json!({"total": 3, "items": [3], "next": null})),
    });
    let (session, _) = server.parse("version");
    assert_eq!(session.client().unwrap().list(&["meshes"], &[]).unwrap().parse::<u8>().unwrap(), [1, 2, 3]);
}

#[test]
fn a_display_name_will_do_only_when_it_is_unambiguous() {
    let server = Server::start(|line| {
        let copy = |name, zone| json!({"name": name, "labels": {"kuma.io/display-name": "web", "kuma.io/zone": zone}});
        match line {
            _ if line.starts_with("DELETE") => (200, json!({})),
            _ if line.contains("=west") => (200, json!({"total": 1, "items": [copy("web-b", "west")]})),
            _ if line.contains('?') => {
                (200, json!({"total": 2, "items": [copy("web-a", "east"), copy("web-b", "west")]}))
            }
            _ => (404, json!({})),
        }
    });
    assert!(server.run("delete dp web").unwrap_err().to_string().contains("web-a (zone east) or web-b (zone west)"));
    assert!(server.run("delete dp ..").is_err());
    server.run("delete dataplane web --zone west").unwrap();
    assert_eq!(server.writes(), ["DELETE /meshes/default/dataplanes/web-b"]);
}
