use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::tls;

const FRESH_FOR: Duration = Duration::from_secs(1);

type Parse<T> = Box<dyn Fn(&[Vec<u8>]) -> Result<T, String> + Send + Sync>;

/// A value that follows its files. They are read when it is used, at most once a second, so an idle one costs nothing.
/// While they are missing or wrong, as between the writes of a certificate and its key, the last good value stays.
pub struct Reloading<T> {
    paths: Vec<PathBuf>,
    parse: Parse<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    value: Arc<T>,
    found: Result<Vec<Vec<u8>>, String>,
    read_at: Instant,
}

impl<T> Reloading<T> {
    /// `parse` is given the content of each file. Its errors are logged, so they must quote no secret.
    pub fn new(
        paths: Vec<PathBuf>,
        parse: impl Fn(&[Vec<u8>]) -> Result<T, String> + Send + Sync + 'static,
    ) -> Result<Self, String> {
        let contents = read(&paths)?;
        let value = Arc::new(parse(&contents)?);
        let state = Mutex::new(State { value, found: Ok(contents), read_at: Instant::now() });
        Ok(Self { paths, parse: Box::new(parse), state })
    }

    pub fn get(&self) -> Arc<T> {
        let mut state = self.state.lock();
        if state.read_at.elapsed() >= FRESH_FOR {
            state.read_at = Instant::now();
            let found = read(&self.paths);
            if found != state.found {
                match found.as_deref().map_err(String::clone).and_then(&self.parse) {
                    Ok(value) => {
                        tracing::info!(files = ?self.paths, "reloaded");
                        state.value = Arc::new(value);
                    }
                    Err(error) => tracing::warn!(files = ?self.paths, error, "cannot reload; keeping what was there"),
                }
                state.found = found;
            }
        }
        state.value.clone()
    }
}

fn read(paths: &[PathBuf]) -> Result<Vec<Vec<u8>>, String> {
    paths.iter().map(|path| tls::read(path).map_err(|error| error.to_string())).collect()
}
