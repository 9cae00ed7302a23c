use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::network::{Global, insight, join, store, until};
use crate::{Answerers, Question, global::ForwardError};

#[derive(Serialize, Deserialize)]
struct Halve(u32);

impl Question for Halve {
    const SUBJECT: &'static str = "halve";

    type Answer = u32;
}

pub(super) fn answerers() -> Answerers {
    Answerers::default()
        .with(|Halve(number)| async move { if number % 2 == 0 { Ok(number / 2) } else { Err("it is odd".to_owned()) } })
}

#[tokio::test]
async fn a_zone_answers_what_it_can_and_a_bad_question_fails_alone() {
    let global = Global::with([]).await;
    let ask = async |subject, question: &'static str| {
        let answer = global.server.question(&"east".into(), subject, question.into()).await;
        answer.map(|answer| String::from_utf8(answer).unwrap())
    };
    assert_eq!(ask("halve", "8").await, Err(ForwardError::Offline("east".into())));

    let _link = join(global.port, "east", &store([]).await, None);
    until(&global.store, |now| insight(now, "east").is_online()).await;
    // The stream that carries questions opens beside the one that the insight records.
    let opened = async {
        while ask("halve", "8").await.is_err() {
            tokio::task::yield_now().await;
        }
    };
    timeout(Duration::from_secs(60), opened).await.unwrap();

    for (subject, question, reason) in [("halve", "7", "odd"), ("halve", "{}", "cannot read"), ("dice", "1", "dice")] {
        let error = ask(subject, question).await.unwrap_err().to_string();
        assert!(error.contains("zone east") && error.contains(reason), "{error}");
    }
    assert_eq!(ask("halve", "8").await.unwrap(), "4");
    assert_eq!(insight(&global.store.snapshot(), "east").subscriptions.len(), 1);
}
