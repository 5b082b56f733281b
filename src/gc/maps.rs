//! Stack maps as typed data: what a runtime is told about each safepoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::ir::SymbolId;

/// Where a value is while a call is in progress. Registers have their DWARF numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Location {
    /// In a register. Tables that LLVM wrote can hold this; chainsel's do not.
    Register {
        /// The register.
        register: u16,
        /// The value's size in bytes.
        size: u16,
    },
    /// The value is the address `register + offset`.
    Direct {
        /// The register that the frame is addressed from.
        register: u16,
        /// The distance from it in bytes.
        offset: i32,
    },
    /// In memory at `register + offset`.
    Indirect {
        /// The register that the frame is addressed from.
        register: u16,
        /// The distance from it in bytes.
        offset: i32,
        /// The value's size in bytes; a vector of references has eight for each lane.
        size: u16,
    },
    /// The value itself, sign-extended.
    Constant(i64),
}

/// A live reference and the object that it belongs to. For a reference to an object's start, the two are equal.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Pair {
    /// The start of the object, or null.
    pub base: Location,
    /// What the collector must move by as much as the object moved.
    pub derived: Location,
}

/// One safepoint.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Record {
    /// The call's `statepoint-id`. It need not be unique.
    pub id: u64,
    /// The return address, counted from the start of the function.
    pub offset: u32,
    /// The call's convention, by LLVM's numbers: 0 is C.
    pub convention: u32,
    /// Bit 0: the call has a `gc-transition` bundle. Bit 1: its deopt values are needed only on entry.
    pub flags: u32,
    /// The operands of the `deopt` bundle, in order.
    pub deopt: Vec<Location>,
    /// The references that are live after the call.
    pub pairs: Vec<Pair>,
    /// The address of each `alloca` that the front end listed in a `gc-live` bundle.
    pub regions: Vec<Location>,
}

/// The safepoints of one function.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct FunctionMap {
    /// The function, unless the map was read from bytes.
    pub symbol: Option<SymbolId>,
    /// Where the function starts; 0 in an object that is not linked yet.
    pub address: u64,
    /// The frame's bytes below the return address (on AArch64, all of them), unless that varies at run time.
    pub frame_size: Option<u64>,
    /// In the order of their offsets.
    pub records: Vec<Record>,
}

impl FunctionMap {
    /// The same map for a function that is loaded at `address`.
    #[must_use]
    pub fn placed_at(self, address: u64) -> FunctionMap {
        FunctionMap { address, ..self }
    }
}

/// The maps of loaded functions, for finding a safepoint by its return address.
#[derive(Clone, Debug, Default)]
pub struct StackMaps {
    functions: BTreeMap<u64, Arc<FunctionMap>>,
}

impl StackMaps {
    /// Adds a function's map, in place of any other at its address.
    pub fn insert(&mut self, map: FunctionMap) {
        self.functions.insert(map.address, Arc::new(map));
    }

    /// Forgets the function that starts at `address`.
    pub fn remove(&mut self, address: u64) {
        self.functions.remove(&address);
    }

    /// The functions, in the order of their addresses.
    pub fn functions(&self) -> impl Iterator<Item = &FunctionMap> {
        self.functions.values().map(|map| &**map)
    }

    /// The safepoint whose call returns to this address, and its function.
    pub fn find(&self, return_address: u64) -> Option<(&FunctionMap, &Record)> {
        // A call that ends its function returns to the start of the next one, hence the open range.
        let (start, function) = self.functions.range(..return_address).next_back()?;
        let offset = u32::try_from(return_address - start).ok()?;
        let at = function.records.binary_search_by_key(&offset, |record| record.offset).ok()?;
        Some((function, &function.records[at]))
    }
}

impl FromIterator<FunctionMap> for StackMaps {
    fn from_iter<I: IntoIterator<Item = FunctionMap>>(maps: I) -> StackMaps {
        StackMaps { functions: maps.into_iter().map(|map| (map.address, Arc::new(map))).collect() }
    }
}
