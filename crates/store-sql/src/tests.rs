use std::{os::unix::fs::PermissionsExt, time::Duration};

use futures::future::join_all;
use ursa_e2e::PostgresServer;
use ursa_store::{
    Commit, Error, Options, Store,
    conformance::{self, assert_same, key, leader, note, notes, registry},
};

use crate::{
    OpenError, Postgres, SqlLedger, Sqlite, TlsMode,
    write::{COMPACT_EVERY, TOMBSTONES_KEPT},
};

async fn store(ledger: Result<SqlLedger, OpenError>) -> Store {
    Store::open(ledger.unwrap(), registry(), Options::default()).await.unwrap()
}

fn settings(server: &PostgresServer) -> Postgres {
    let (host, user, database) = ("127.0.0.1".into(), PostgresServer::USER.into(), "postgres".into());
    let password = PostgresServer::PASSWORD.into();
    Postgres { host, port: server.port(), user, password, database, ..Postgres::default() }
}

async fn migrated() -> (PostgresServer, Postgres) {
    let server = PostgresServer::start().unwrap();
    let database = settings(&server);
    database.migrate().await.unwrap();
    (server, database)
}

async fn sql(database: &Postgres, script: &'static str) {
    database.connections().connect().await.unwrap().script::<()>(script).await.unwrap();
}

#[tokio::test]
async fn sqlite_conforms_keeps_everything_and_admits_one_process() {
    let folder = tempfile::tempdir().unwrap();
    let database = Sqlite { path: folder.path().join("new folder/ursa.db") };
    let first = store(database.open(registry()).await).await;
    conformance::run(&first, &leader(&first).await).await;
    assert!(matches!(database.open(registry()).await, Err(OpenError::InUse(_))));
    assert_eq!(database.path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    first.close().await;
    assert_same(&first.snapshot(), &store(database.open(registry()).await).await.snapshot());
}

#[tokio::test]
async fn postgres_conforms_across_replicas_and_keeps_everything() {
    let (_server, database) = migrated().await;
    let (one, other) = (store(database.open(registry()).await).await, store(database.open(registry()).await).await);
    conformance::run(&leader(&one).await, &other).await;
    assert_same(&one.snapshot(), &store(database.open(registry()).await).await.snapshot());
}

#[tokio::test]
async fn history_past_its_retention_is_hidden_at_once_and_erased_later() {
    let (folder, (_server, postgres)) = (tempfile::tempdir().unwrap(), migrated().await);
    let sqlite = Sqlite { path: folder.path().join("ursa.db") };
    for on_postgres in [false, true] {
        let open = async || if on_postgres { postgres.open(registry()).await } else { sqlite.open(registry()).await };
        let brief = store(open().await.map(|ledger| ledger.with_history(2))).await;
        conformance::old_versions_are_forgotten_but_no_commit_is(&brief).await;
        join_all((0..COMPACT_EVERY).map(|text| brief.put(note("", "generated", &text.to_string())))).await;
        brief.close().await;
        assert_eq!(store(open().await).await.history(&key("", "a")).await.unwrap().len(), 2);
    }
}

#[tokio::test]
async fn a_schema_of_another_version_is_refused() {
    let server = PostgresServer::start().unwrap();
    let database = settings(&server);
    assert!(matches!(database.open(registry()).await, Err(OpenError::Unmigrated { found: 0, .. })));

    let (one, other) = tokio::join!(database.migrate(), database.migrate());
    assert_eq!(one.unwrap(), other.unwrap());
    sql(&database, "UPDATE ursa_migrations SET version = 1000 + version").await;
    assert!(matches!(database.open(registry()).await, Err(OpenError::TooNew { .. })));
    assert!(matches!(database.migrate().await, Err(OpenError::TooNew { .. })));

    let wrong = Postgres { password: "wrong".into(), ..database.clone() };
    assert!(matches!(wrong.open(registry()).await, Err(OpenError::Refused(_))));
    drop(server);
    assert!(matches!(database.open(registry()).await, Err(OpenError::Unreachable(_))));
}

#[tokio::test]
async fn each_tls_mode_checks_what_it_says() {
    let server = PostgresServer::start_with_tls().unwrap();
    let (ca, cert, key) = (server.file("ca.pem"), server.file("client.pem"), server.file("client.key"));
    let anonymous = Postgres { tls: TlsMode::VerifyNone, ..settings(&server) };
    assert!(matches!(anonymous.migrate().await, Err(OpenError::Refused(_))));
    let client = Postgres { client_cert_file: Some(cert), client_key_file: Some(key), ..anonymous };

    // The server takes only TLS, and its certificate names only `localhost`.
    for (tls, host, trusts_ca, connects) in [
        (TlsMode::Disable, "localhost", true, false),
        (TlsMode::VerifyNone, "127.0.0.1", false, true),
        (TlsMode::VerifyCa, "127.0.0.1", false, false),
        (TlsMode::VerifyCa, "127.0.0.1", true, true),
        (TlsMode::VerifyFull, "127.0.0.1", true, false),
        (TlsMode::VerifyFull, "localhost", false, false),
        (TlsMode::VerifyFull, "localhost", true, true),
    ] {
        let database = Postgres { tls, host: host.into(), ca_file: trusts_ca.then(|| ca.clone()), ..client.clone() };
        let result = database.migrate().await;
        let expected = if connects { result.is_ok() } else { matches!(result, Err(OpenError::Refused(_))) };
        assert!(expected, "{tls:?} to {host}: {result:?}");
    }
    let one = store(client.open(registry()).await).await;
    conformance::run(&one, &store(client.open(registry()).await).await).await;
}

#[tokio::test]
async fn a_leader_that_outstays_its_lease_is_fenced_off() {
    let (_server, database) = migrated().await;
    let patient = Options { lease: Duration::from_secs(3600), ..Options::default() };
    let old = Store::open(database.open(registry()).await.unwrap(), registry(), patient).await.unwrap();
    let old_term = leader(&old).await;
    let brisk = Options { lease: Duration::from_secs(1), ..Options::default() };
    let new = Store::open(database.open(registry()).await.unwrap(), registry(), brisk).await.unwrap();
    assert_eq!(new.membership().borrow().fence, None);
    assert_eq!(old.live_instances().await.unwrap().len(), 2);

    sql(&database, "UPDATE ursa_head SET lease_ends = 0").await;
    leader(&new).await.put(note("m", "new", "")).await.unwrap();
    assert_eq!(old_term.put(note("m", "late", "")).await, Err(Error::Fenced));
    old.put(note("m", "unfenced", "")).await.unwrap();

    new.close().await;
    assert_eq!(old.live_instances().await.unwrap().len(), 1);
    assert_eq!(notes(&old.snapshot(), "m"), ["new=", "unfenced="]);
}

#[tokio::test]
async fn a_replica_whose_connections_are_killed_misses_nothing() {
    let (_server, database) = migrated().await;
    let (writer, reader) = (store(database.open(registry()).await).await, store(database.open(registry()).await).await);
    let kill = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity \
        WHERE pid <> pg_backend_pid() AND application_name = 'ursa-cp'";
    sql(&database, kill).await;
    let revision = writer.put(note("m", "a", "")).await.unwrap().revision;
    reader.watch().wait_for(|snapshot| snapshot.revision() == revision).await.unwrap();
    assert_eq!(notes(&reader.snapshot(), "m"), ["a="]);
}

#[tokio::test]
async fn a_restore_is_noticed_even_at_the_same_revision() {
    let (_server, database) = migrated().await;
    let store = store(database.open(registry()).await).await;
    store.put(note("m", "kept", "")).await.unwrap();
    store.put(note("m", "lost", "")).await.unwrap();
    let before = store.snapshot();

    let diverge = "DELETE FROM ursa_resources WHERE name = 'lost';
        UPDATE ursa_positions SET token = 1 WHERE revision = 2; UPDATE ursa_head SET token = 1";
    sql(&database, diverge).await;
    let changes: Vec<_> = store.fresh().await.unwrap().changes_since(&before).collect();
    assert_eq!(changes.iter().map(|it| (it.key(), &it.new)).collect::<Vec<_>>(), [(&key("m", "lost"), &None)]);
}

#[tokio::test]
async fn a_reader_behind_the_tombstones_reads_everything_again() {
    use ursa_store::Feed;

    let (_server, database) = migrated().await;
    let (store, reader) = (store(database.open(registry()).await).await, database.open(registry()).await.unwrap());
    store.put(note("m", "gone", "")).await.unwrap();
    let place = reader.read(None).await.unwrap().position;
    store.delete(key("m", "gone")).await.unwrap();
    assert!(!reader.read(Some(place)).await.unwrap().complete);

    join_all((0..TOMBSTONES_KEPT + 1100).map(|count| store.put(note("m", "busy", &count.to_string())))).await;
    let update = reader.read(Some(place)).await.unwrap();
    assert_eq!((update.complete, update.rows.len()), (true, 1));
}

#[tokio::test]
async fn an_unreadable_row_is_neither_lost_nor_taken_as_deleted() {
    let (_server, database) = migrated().await;
    let running = store(database.open(registry()).await).await;
    running.put(note("m", "a", "readable")).await.unwrap();
    let from_a_newer_build = r#"UPDATE ursa_resources SET body = '{"spec": 1}', revision = 2;
        INSERT INTO ursa_resources VALUES ('Novelty', 'm', 'b', 2, '{}'); UPDATE ursa_head SET revision = 2;
        INSERT INTO ursa_positions SELECT revision, token FROM ursa_head"#;
    sql(&database, from_a_newer_build).await;
    assert_eq!(notes(&running.fresh().await.unwrap(), "m"), ["a=readable"]);

    let restarted = store(database.open(registry()).await).await;
    assert_eq!(restarted.snapshot().unreadable().count(), 2);
    assert_eq!(restarted.put(note("m", "a", "default")).await, Err(Error::Unreadable(key("m", "a"))));
    restarted.commit(Commit::new().put(note("m", "a", "repaired")).by("ada")).await.unwrap();

    let repaired = running.fresh().await.unwrap();
    assert_eq!(notes(&repaired, "m"), ["a=repaired"]);
    assert_eq!(repaired.unreadable().map(|row| row.kind.as_str()).collect::<Vec<_>>(), ["Novelty"]);
}

#[tokio::test]
async fn a_row_that_is_deleted_by_hand_is_written_again() {
    let (_server, database) = migrated().await;
    let watchful = Options { audit_interval: Duration::from_millis(50), ..Options::default() };
    let running = Store::open(database.open(registry()).await.unwrap(), registry(), watchful).await.unwrap();
    running.put(note("m", "kept", "")).await.unwrap();
    let revision = running.put(note("m", "lost", "text")).await.unwrap().revision;

    sql(&database, "DELETE FROM ursa_resources WHERE name = 'lost'").await;
    running.watch().wait_for(|now| now.revision() == revision + 1).await.unwrap();
    assert_eq!(notes(&store(database.open(registry()).await).await.snapshot(), "m"), ["kept=", "lost=text"]);
}

/// As a hosted database is when its disk is full, and a primary once it has been demoted.
#[tokio::test]
async fn a_database_that_turns_read_only_is_still_read_and_takes_writes_again_later() {
    let (_server, database) = migrated().await;
    let running = store(database.open(registry()).await).await;
    running.put(note("m", "before", "")).await.unwrap();
    let reconnect = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity \
        WHERE pid <> pg_backend_pid() AND application_name = 'ursa-cp'";

    sql(&database, "ALTER DATABASE postgres SET default_transaction_read_only = on").await;
    sql(&database, reconnect).await;
    assert!(matches!(running.put(note("m", "during", "")).await, Err(Error::Unavailable(_))));
    assert_eq!(notes(&running.fresh().await.unwrap(), "m"), ["before="]);

    sql(&database, "BEGIN READ WRITE; ALTER DATABASE postgres RESET default_transaction_read_only; COMMIT").await;
    running.put(note("m", "after", "")).await.unwrap();
}

#[tokio::test]
async fn a_dead_leader_is_replaced_although_the_databases_clock_was_set_back() {
    let (_server, database) = migrated().await;
    let an_hour_ahead = "UPDATE ursa_head SET leader = 'dead', renewed = extract(epoch FROM now()) * 1000 + 3600000;
        UPDATE ursa_head SET lease_ends = renewed + 10000";
    sql(&database, an_hour_ahead).await;
    assert!(store(database.open(registry()).await).await.membership().borrow().fence.is_some());
}
