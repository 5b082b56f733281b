//! A stable sort of which the program holds one copy.
//!
//! The standard library's takes 6 KB of code for each place that calls it. This one is slower, and is for the places
//! that run seldom or sort little.

use std::cmp::Ordering;

pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    let swaps = swaps(items.len(), &|a, b| key(&items[a]).cmp(&key(&items[b])));
    swaps.into_iter().enumerate().for_each(|(place, other)| items.swap(place, other));
}

/// For each place in turn, the one to exchange it with.
#[inline(never)]
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..count).all(|place| compare(place - 1, place).is_le()) {
        return Vec::new();
    }
    let mut sources: Vec<usize> = (0..count).collect();
    sources.sort_by(|&a, &b| compare(a, b));
    for place in 0..count {
        // An item from an earlier place has been exchanged away by now.
        while sources[place] < place {
            sources[place] = sources[sources[place]];
        }
    }
    sources
}

#[test]
fn it_sorts_as_the_standard_library_does() {
    for number in 0..4usize.pow(6) {
        let mut ours: Vec<_> = (0..6).map(|place| (number >> (2 * place) & 3, place)).collect();
        let mut theirs = ours.clone();
        sort_by_key(&mut ours, |item| item.0);
        theirs.sort_by_key(|item| item.0);
        assert_eq!(ours, theirs);
    }
}
