//! The functions of a module, some of which may be [packed](super::packed).
//!
//! Whoever takes this for the vector that it stands for finds all of them unpacked. So a pass that knows nothing of
//! packing costs memory, and is never wrong. Those that a large module always goes through ask for `heads` instead.

use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use super::Function;

#[derive(Clone, Debug, Default)]
pub(crate) struct Functions {
    list: Vec<Function>,
    has_packed: bool,
    /// For those who have only borrowed the list.
    unpacked: OnceLock<Vec<Function>>,
}

impl Functions {
    /// The functions as they are. Their `insts` and `blocks` may be missing.
    pub fn heads(&self) -> &[Function] {
        &self.list
    }

    /// The same, to change them. The caller packs none that was not packed.
    pub fn heads_mut(&mut self) -> &mut Vec<Function> {
        // The change would outdate the copies. Having been wanted once, they take the place of the others.
        if let Some(unpacked) = self.unpacked.take() {
            *self = unpacked.into();
        }
        &mut self.list
    }

    pub fn take_heads(&mut self) -> Vec<Function> {
        std::mem::take(std::mem::take(self).heads_mut())
    }

    pub fn unpack(&mut self) {
        if std::mem::take(&mut self.has_packed) {
            self.heads_mut().iter_mut().for_each(Function::unpack);
        }
    }
}

impl From<Vec<Function>> for Functions {
    fn from(list: Vec<Function>) -> Functions {
        Functions { has_packed: list.iter().any(Function::is_packed), list, unpacked: OnceLock::new() }
    }
}

impl Deref for Functions {
    type Target = Vec<Function>;

    fn deref(&self) -> &Vec<Function> {
        if !self.has_packed {
            return &self.list;
        }
        self.unpacked.get_or_init(|| Functions::from(self.list.clone()).into_iter().collect())
    }
}

impl DerefMut for Functions {
    fn deref_mut(&mut self) -> &mut Vec<Function> {
        self.unpack();
        &mut self.list
    }
}

impl IntoIterator for Functions {
    type Item = Function;
    type IntoIter = std::vec::IntoIter<Function>;

    fn into_iter(mut self) -> Self::IntoIter {
        self.unpack();
        self.list.into_iter()
    }
}

impl<'a> IntoIterator for &'a Functions {
    type Item = &'a Function;
    type IntoIter = std::slice::Iter<'a, Function>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut Functions {
    type Item = &'a mut Function;
    type IntoIter = std::slice::IterMut<'a, Function>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
