//! CPU features: sets of them, and the names by which options and attributes ask for them.

use crate::{Error, Result};

/// A set of CPU features: a bit for each `feature` entry of the target's tables.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub(crate) struct Features(pub u64);

impl Features {
    pub const fn has(self, needed: Features) -> bool {
        self.0 & needed.0 == needed.0
    }
}

/// Every name that a target knows, in sorted lists. The build makes it from the target's tables.
pub(crate) struct Catalog {
    pub features: &'static [(&'static str, Feature)],
    /// `None` for a CPU that is refused.
    pub cpus: &'static [(&'static str, Option<u64>)],
}

pub(crate) struct Feature {
    /// `+name` sets its bit and those of all that it implies.
    pub adds: u64,
    /// `-name` clears its bit and those of all that imply it.
    pub removes: u64,
    pub is_refused: bool,
}

fn find<'a, T>(list: &'a [(&str, T)], name: &str) -> Option<&'a T> {
    list.binary_search_by_key(&name, |&(known, _)| known).ok().map(|index| &list[index].1)
}

/// Each name of a list such as `+avx2,-bmi`, and whether it is added.
fn items(list: &str) -> impl Iterator<Item = (&str, bool)> {
    let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
    items.map(|item| (item.strip_prefix(['+', '-']).unwrap_or(item), !item.starts_with('-')))
}

impl Catalog {
    /// `None` if the name is unknown.
    pub fn cpu(&self, name: &str) -> Result<Option<Features>> {
        match find(self.cpus, name) {
            Some(None) => Err(Error::unsupported(format!("the CPU `{name}` is not supported"))),
            found => Ok(found.copied().flatten().map(Features)),
        }
    }

    /// Applies lists such as `+avx2,-bmi`, in order. `unknown_features` gives the names that this passes over.
    pub fn apply(&self, mut features: Features, lists: &[Option<&str>]) -> Result<Features> {
        let mut refused = Vec::new();
        for (name, is_added) in lists.iter().flatten().flat_map(|list| items(list)) {
            let Some(feature) = find(self.features, name) else { continue };
            if is_added {
                features.0 |= feature.adds;
                refused.extend(feature.is_refused.then_some(name));
            } else {
                features.0 &= !feature.removes;
                refused.retain(|&other| other != name);
            }
        }
        match refused.first() {
            Some(name) => Err(Error::unsupported(format!("the CPU feature `{name}` is not supported"))),
            None => Ok(features),
        }
    }

    pub fn unknown_features<'a>(&self, list: &'a str) -> impl Iterator<Item = &'a str> {
        items(list).map(|(name, _)| name).filter(|name| find(self.features, name).is_none())
    }

    /// The user wrote the options for this compiler, so a name that it does not know is a mistake.
    pub fn check_options(&self, cpu: Option<&str>, features: Option<&str>, some_cpus: &str) -> Result<()> {
        if let Some(name) = cpu
            && self.cpu(name)?.is_none()
        {
            return Err(Error::unsupported(format!("unknown CPU `{name}`; try {some_cpus}")));
        }
        match self.unknown_features(features.unwrap_or_default()).next() {
            Some(name) => Err(Error::unsupported(format!("unknown CPU feature `{name}`"))),
            None => Ok(()),
        }
    }
}
