//! Turns `from` entries, of which all that fit a caller apply, into a list of which the first that fits does.

use std::collections::BTreeSet;

use ursa_model::Labels;

/// The number of combinations can double with each entry.
pub(super) const MOST_SUBSETS: usize = 1000;

/// Every union of the tag sets that one caller could have, largest first. The first that fits a caller is the union of
/// all the sets that do. `None` if there are too many.
pub(super) fn unions<'a>(sets: impl IntoIterator<Item = &'a Labels>) -> Option<Vec<Labels>> {
    let sets: BTreeSet<&Labels> = sets.into_iter().collect();
    let mut unions = BTreeSet::<Labels>::new();
    for set in &sets {
        let agrees = |other: &&Labels| set.iter().all(|(key, value)| other.get(key).is_none_or(|own| own == value));
        let joined: Vec<Labels> = unions.iter().filter(agrees).map(|other| other.merged(set)).collect();
        unions.extend(joined.into_iter().chain([(*set).clone()]));
        if unions.len() > MOST_SUBSETS + sets.len() {
            return None;
        }
    }
    let mut unions = Vec::from_iter(unions);
    unions.sort_by_key(|tags| std::cmp::Reverse(tags.len()));
    Some(unions)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_tags(random: &mut fastrand::Rng) -> Labels {
        let pairs = ["a", "b", "c", "d"].into_iter().filter_map(|key| Some((key, *["1", "2"].get(random.usize(..4))?)));
        pairs.collect()
    }

    #[test]
    fn the_first_union_that_fits_a_caller_holds_just_the_sets_that_do() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let sets: Vec<_> = (0..random.usize(..8)).map(|_| random_tags(&mut random)).collect();
            let (unions, caller) = (unions(&sets).unwrap(), random_tags(&mut random));
            let first = unions.iter().find(|union| caller.includes(union));
            assert!(sets.iter().all(|set| caller.includes(set) == first.is_some_and(|first| first.includes(set))));
        }
    }

    #[test]
    fn many_independent_tags_are_given_up_on_and_many_services_are_not() {
        let sets = |pair: fn(usize) -> (String, String)| (0..1200).map(|n| Labels::from([pair(n)])).collect::<Vec<_>>();
        assert_eq!(unions(&sets(|n| (format!("key{n}"), "yes".into()))), None);
        assert_eq!(unions(&sets(|n| ("service".into(), n.to_string()))).map(|all| all.len()), Some(1200));
    }
}
