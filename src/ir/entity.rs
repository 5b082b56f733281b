//! Dense `u32` indices, and vectors that only the right kind of index can open.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

pub(crate) trait Entity: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares index types.
macro_rules! entities {
    ($($(#[$doc:meta])* $vis:vis $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        $vis struct $name(pub(crate) u32);

        impl $crate::ir::Entity for $name {
            #[inline]
            fn new(index: usize) -> Self {
                $name(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
pub(crate) use entities;

#[derive(Clone, Debug)]
pub(crate) struct Arena<K, V> {
    pub items: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for Arena<K, V> {
    fn default() -> Self {
        Arena { items: Vec::new(), key: PhantomData }
    }
}

impl<K: Entity, V> Arena<K, V> {
    pub fn filled(len: usize, item: V) -> Self
    where
        V: Clone,
    {
        Arena { items: vec![item; len], key: PhantomData }
    }

    #[inline]
    pub fn push(&mut self, item: V) -> K {
        self.items.push(item);
        K::new(self.items.len() - 1)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.items.get(key.index())
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + use<K, V> {
        (0..self.items.len()).map(K::new)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, &V)> {
        self.keys().zip(&self.items)
    }
}

impl<K, V> FromIterator<V> for Arena<K, V> {
    fn from_iter<I: IntoIterator<Item = V>>(items: I) -> Self {
        Arena { items: items.into_iter().collect(), key: PhantomData }
    }
}

/// Only a debug build says where. In any other, all of a function's checks can then share one call without arguments.
#[cold]
#[cfg_attr(debug_assertions, track_caller)]
fn stray_key() -> ! {
    panic!("an arena has no item for a key")
}

impl<K: Entity, V> Index<K> for Arena<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        let Some(item) = self.items.get(key.index()) else { stray_key() };
        item
    }
}

impl<K: Entity, V> IndexMut<K> for Arena<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        let Some(item) = self.items.get_mut(key.index()) else { stray_key() };
        item
    }
}
