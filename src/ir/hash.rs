//! Hash tables. The hash is fast and has no random seed, and no output may depend on the order of a table.

pub(crate) use fxhash::{FxBuildHasher as Hasher, FxHashMap as Map, FxHashSet as Set};
