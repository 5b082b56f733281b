//! Tables of references. A reference is an address, and null is 0.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use wasmparser::TableType;

use crate::layout::Trap;

/// So that a module cannot take all of the host's memory with one instruction.
const MAX_ELEMENTS: u64 = 10_000_000;

#[repr(C)]
pub struct Table {
    /// Compiled code reads these two, which follow `elements`.
    pub start: Cell<*mut usize>,
    pub size: Cell<u32>,
    pub ty: TableType,
    elements: RefCell<Vec<usize>>,
}

/// The indices of `count` items from `start`.
pub fn span(start: u32, count: usize) -> Range<usize> {
    start as usize..start as usize + count
}

impl Table {
    pub fn new(ty: TableType) -> crate::Result<Table> {
        let table = Table { start: Cell::default(), size: Cell::new(0), ty, elements: RefCell::default() };
        table.grow(ty.initial as u32, 0).ok_or("the table is too large")?;
        Ok(table)
    }

    /// Gives the size that it had.
    pub fn grow(&self, more: u32, value: usize) -> Option<u32> {
        let new = u64::from(self.size.get()) + u64::from(more);
        if new > self.ty.maximum.unwrap_or(u64::MAX).min(MAX_ELEMENTS) {
            return None;
        }
        let mut elements = self.elements.borrow_mut();
        elements.resize(new as usize, value);
        self.start.set(elements.as_mut_ptr());
        Some(self.size.replace(new as u32))
    }

    pub fn read(&self, start: u32, count: u32) -> Result<Vec<usize>, Trap> {
        Ok(self.elements.borrow().get(span(start, count as usize)).ok_or(Trap::TableOutOfBounds)?.to_vec())
    }

    pub fn write(&self, start: u32, values: impl ExactSizeIterator<Item = usize>) -> Result<(), Trap> {
        let mut elements = self.elements.borrow_mut();
        let places = elements.get_mut(span(start, values.len())).ok_or(Trap::TableOutOfBounds)?;
        places.iter_mut().zip(values).for_each(|(place, value)| *place = value);
        Ok(())
    }
}
