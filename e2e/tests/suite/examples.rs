//! Every resource shown in the manual can be applied.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ursa_e2e::ControlPlane;

fn pages(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] }).collect()
}

/// The fenced blocks, and the here-documents in them, that hold a resource.
fn examples(page: &str) -> Vec<&str> {
    let blocks = page.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
    let parts = blocks.flat_map(|block| block.split("EOF\n").flat_map(|part| part.split("EOF'\n")));
    parts.filter(|part| part.lines().any(|line| line.trim_start_matches('{').starts_with("type: "))).collect()
}

/// Each example, with its page.
pub fn all() -> Vec<(PathBuf, String)> {
    let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let mut paths = pages(&root.join("docs"));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    let of_page = |path: PathBuf| {
        let page = fs::read_to_string(&path).unwrap();
        examples(&page).into_iter().map(|example| (path.clone(), example.to_owned())).collect::<Vec<_>>()
    };
    paths.into_iter().chain([root.join("README.md")]).flat_map(of_page).collect()
}

/// Returns how many there are.
pub fn apply_all(zone: &ControlPlane) -> usize {
    let examples = all();
    for (path, example) in &examples {
        let arguments = ["apply", "-f", "-", "-v", "name=web", "-v", "address=127.0.0.1"];
        zone.ctl(&arguments, example).unwrap_or_else(|error| panic!("{}: {error}\n{example}", path.display()));
    }
    examples.len()
}

#[tokio::test]
async fn every_example_in_the_manual_is_accepted() {
    let mut zone = ControlPlane::lone_zone("solo").unwrap();
    zone.start().await.unwrap();
    let applied = apply_all(&zone);
    assert!(applied > ursa_policies::kinds().len(), "only {applied} examples were found");
}
