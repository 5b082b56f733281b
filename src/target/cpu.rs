//! CPU features: sets of them, and the names by which options and attributes ask for them.

use crate::ir::hash::Set;
use crate::ir::{Function, Module};
use crate::{Error, Options, Result};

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

    /// A function has all that the option's CPU and its own have. Its own features change that, and the option's come last.
    pub fn of_function(&self, baseline: Features, options: &Options, function: &Function) -> Result<Features> {
        let mut features = Features(baseline.0 | options.host_features);
        for name in [options.cpu.as_deref(), function.cpu.as_deref()].into_iter().flatten() {
            features.0 |= self.cpu(name)?.unwrap_or_default().0;
        }
        self.apply(features, &[function.features.as_deref(), options.features.as_deref()])
    }

    /// An unknown name in the options is an error. One in an attribute may come from a front end that is newer than
    /// these tables, and gets one warning for the module, as from llc.
    pub fn check_names(
        &self,
        module: &Module,
        options: &Options,
        some_cpus: &str,
        warnings: &mut Vec<Error>,
    ) -> Result<()> {
        self.check_options(options.cpu.as_deref(), options.features.as_deref(), some_cpus)?;
        let mut reported = Set::default();
        let mut previous = None;
        for function in module.functions.heads() {
            let asked = (function.cpu.as_deref(), function.features.as_deref());
            if previous.replace(asked) == Some(asked) {
                continue;
            }
            let cpu = asked.0.filter(|&name| !name.is_empty() && matches!(self.cpu(name), Ok(None)));
            let features = self.unknown_features(asked.1.unwrap_or_default());
            for (what, name) in
                cpu.map(|name| ("CPU", name)).into_iter().chain(features.map(|name| ("CPU feature", name)))
            {
                if reported.insert((what, name)) {
                    let warning = Error::unsupported(format!("unknown {what} `{name}` is ignored"));
                    warnings.push(warning.within(module, function));
                }
            }
        }
        Ok(())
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
