//! Envoy has no TCP access log, so it writes each line with its address into a named pipe, and we send it on.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use rustix::fs::{CWD, Mode, mkfifoat};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpStream, unix::pipe},
    sync::mpsc,
    task::JoinSet,
    time::{sleep, timeout},
};

use super::Complaint;

/// How many lines may wait for one server. More are dropped, so that a slow server never holds up Envoy.
const QUEUE_LINES: usize = 10_000;
const SEND_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// After this long without a line to send, or without getting one through, a server is forgotten.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Line<'a> {
    address: String,
    #[serde(borrow)]
    message: &'a RawValue,
}

/// Holds a writing end too, so that the pipe does not end whenever Envoy closes it.
pub struct Pipe {
    reader: pipe::Receiver,
    _writer: pipe::Sender,
}

pub fn open(path: &str) -> Result<Pipe> {
    _ = std::fs::remove_file(path);
    let open = || {
        mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
        let options = pipe::OpenOptions::new();
        std::io::Result::Ok(Pipe { reader: options.open_receiver(path)?, _writer: options.open_sender(path)? })
    };
    open().with_context(|| format!("cannot make the pipe {path}"))
}

pub async fn forward(mut pipe: Pipe) {
    let (mut lines, complaint) = (BufReader::new(&mut pipe.reader).split(b'\n'), Complaint::default());
    let (mut queues, mut senders) = (HashMap::<String, mpsc::Sender<String>>::new(), JoinSet::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        while senders.try_join_next().is_some() {}
        queues.retain(|_, queue| !queue.is_closed());
        let queued = unwrap(&String::from_utf8_lossy(&line)).and_then(|(address, text)| {
            let queue = queues.entry(address).or_insert_with_key(|address| {
                let (queue, waiting) = mpsc::channel(QUEUE_LINES);
                senders.spawn(send(address.clone(), waiting));
                queue
            });
            queue.try_send(text).ok().context("its server is not keeping up")
        });
        complaint.unless_ok("send an access log line", queued);
    }
}

/// The address, and the text to send there.
fn unwrap(line: &str) -> Result<(String, String)> {
    let Line { address, message } = serde_json::from_str(line)?;
    Ok((address, serde_json::from_str(message.get()).unwrap_or_else(|_| format!("{message}\n"))))
}

async fn send(address: String, mut waiting: mpsc::Receiver<String>) {
    let (mut connection, complaint) = (None, Complaint::default());
    while let Ok(Some(line)) = timeout(PATIENCE, waiting.recv()).await {
        let deliver = async {
            loop {
                let sent = timeout(SEND_TIMEOUT, write(&address, &mut connection, &line)).await;
                let sent = sent.context("timed out").flatten();
                if complaint.unless_ok(format_args!("send access logs to {address}"), sent).is_some() {
                    break;
                }
                sleep(RETRY_PAUSE).await;
            }
        };
        if timeout(PATIENCE, deliver).await.is_err() {
            break;
        }
    }
}

/// Leaves no connection behind unless the whole line was written.
async fn write(address: &str, connection: &mut Option<TcpStream>, line: &str) -> Result<()> {
    // The first write to a connection that the server has closed would succeed, and lose the line.
    let is_open = |stream: &TcpStream| match stream.try_read(&mut [0; 1024]) {
        Ok(read) => read > 0,
        Err(error) => error.kind() == std::io::ErrorKind::WouldBlock,
    };
    let mut stream = match connection.take().filter(is_open) {
        Some(stream) => stream,
        None => TcpStream::connect(address).await?,
    };
    stream.write_all(line.as_bytes()).await?;
    *connection = Some(stream);
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn lines_reach_their_server_past_a_broken_line_and_a_dead_server() {
        let (folder, server) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let unheard = tokio::net::TcpSocket::new_v4().unwrap();
        unheard.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (path, address) = (folder.path().join("pipe"), server.local_addr().unwrap());
        tokio::spawn(forward(open(path.to_str().unwrap()).unwrap()));

        let written = [
            json!({"address": unheard.local_addr().unwrap(), "message": "lost\n"}),
            json!("not a line"),
            json!({"address": address, "message": "plain \"text\"\n"}),
            json!({"address": address, "message": {"status": 200}}),
        ];
        std::fs::write(&path, written.map(|line| format!("{line}\n")).concat()).unwrap();

        let mut lines = BufReader::new(server.accept().await.unwrap().0).lines();
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "plain \"text\"");
        assert_eq!(lines.next_line().await.unwrap().unwrap(), r#"{"status":200}"#);
    }
}
