//! From the bytes of a value to a question for the search. Loads that lie side by side become one source.

use smallvec::{SmallVec, smallvec};

use super::bytes::{BLOCK, Byte, sourced, trimmed};
use super::plan::{Request, Source};
use super::trace::Traces;
use crate::analysis::{Address, Tags};
use crate::ir::{Access, Function, Value, sort_by_key};

/// Memory between two loads cannot fault if it is this short.
const MAX_GAP: i64 = 8;

/// Readable memory around some loads of one epoch.
#[derive(Clone)]
pub(super) struct Region {
    /// The first of the loads. New ones stand beside it.
    pub anchor: Value,
    pub start: Address,
    pub size: usize,
    pub epoch: u32,
    /// What holds of all the loads, with the alignment of the start.
    pub access: Access,
}

/// What a source of a request stands for.
#[derive(Clone)]
pub(super) enum Origin {
    /// The result of a detour.
    Intermediate,
    Register(Value),
    Memory(Region),
}

impl Origin {
    pub fn register(&self) -> Option<Value> {
        if let Origin::Register(value) = *self { Some(value) } else { None }
    }
}

pub(super) type Origins = SmallVec<[Origin; 4]>;

impl Traces<'_> {
    /// A request for these bytes at the place of `root`. A load that is needed in a register anyway is taken from there,
    /// unless the request `reloads`.
    pub fn request(
        &self,
        function: &Function,
        root: Value,
        bytes: &[Byte<Value>],
        reloads: bool,
    ) -> (Request, Origins) {
        self.request_with(function, root, bytes, |value| {
            let is_held = function[value].ty.is_vector() && self.fact(value).is_some_and(|fact| fact.is_pinned);
            !self.is_memory(function, value) || (is_held && !reloads)
        })
    }

    /// As `request`, with all loads left as they are.
    pub fn request_in_registers(&self, function: &Function, root: Value, bytes: &[Byte<Value>]) -> (Request, Origins) {
        self.request_with(function, root, bytes, |_| true)
    }

    fn request_with(
        &self,
        function: &Function,
        root: Value,
        bytes: &[Byte<Value>],
        is_register: impl Fn(Value) -> bool,
    ) -> (Request, Origins) {
        let mut values: SmallVec<[Value; 8]> = SmallVec::new();
        for (_, value, _) in sourced(bytes) {
            values.extend((!values.contains(&value)).then_some(value));
        }
        // In the order of the program, like shuffles of the same values are split alike and can share the parts.
        sort_by_key(&mut values, |value| (self.positions.get(value), *value));
        let is_shared = |value: Value| self.fact(value).is_none_or(|fact| fact.is_shared);
        let mut request = Request {
            want: smallvec![Byte::Any; bytes.len()],
            sources: smallvec![Source::Vector { is_shared: false }],
            is_float: function[root].ty.is_float(),
            widest: bytes.len().max(BLOCK),
            is_thorough: self.is_thorough && !self.is_inner(root),
        };
        let mut origins: Origins = smallvec![Origin::Intermediate];
        // For each value, its source and where in that it starts.
        let mut places: SmallVec<[(Value, usize, i64); 8]> = SmallVec::new();
        for &value in values.iter().filter(|&&value| is_register(value)) {
            let ty = function[value].ty;
            let is_integer = !ty.is_vector() && !ty.is_float();
            places.push((value, origins.len(), 0));
            origins.push(Origin::Register(value));
            request.sources.push(if is_integer {
                Source::Integer
            } else {
                Source::Vector { is_shared: is_shared(value) }
            });
            request.widest = request.widest.max(ty.bytes() as usize);
        }
        values.retain(|value| !is_register(*value));
        for loads in self.neighbours(function, &values) {
            let region = self.region(function, &loads, bytes);
            let offset = |&(load, address): &(Value, Address)| {
                (load, origins.len(), address.offset.wrapping_sub(region.start.offset))
            };
            places.extend(loads.iter().map(offset));
            request.sources.push(Source::Memory {
                size: region.size,
                is_aligned: region.access.align() >= BLOCK as u64,
                folds: self.fact(root).is_some_and(|fact| fact.epoch == region.epoch),
                is_shared: loads.iter().all(|&(load, _)| is_shared(load)),
            });
            origins.push(Origin::Memory(region));
        }
        for (wanted, &byte) in request.want.iter_mut().zip(bytes) {
            *wanted = match byte {
                Byte::Any => Byte::Any,
                Byte::Constant(bits) => Byte::Constant(bits),
                Byte::Of(value, offset) => {
                    let &(_, source, start) = places.iter().find(|place| place.0 == value).expect("each has its place");
                    Byte::Of(source as u8, (start + i64::from(offset)) as u16)
                }
            };
        }
        request.want = trimmed(request.want);
        (request, origins)
    }

    /// The loads in runs that read neighbouring bytes of the same memory, each by rising address.
    fn neighbours(&self, function: &Function, loads: &[Value]) -> Vec<SmallVec<[(Value, Address); 4]>> {
        let epoch = |load: Value| self.fact(load).map(|fact| fact.epoch);
        let mut loads: SmallVec<[(Value, Address); 8]> =
            loads.iter().map(|&load| (load, Address::of(function, function[load].args[0]))).collect();
        sort_by_key(&mut loads, |&(load, address)| (epoch(load), address.base_index, address.offset));
        let is_near = |&(a, first): &(Value, Address), &(b, second): &(Value, Address)| {
            let reach = i64::from(function[a].ty.bytes()) + MAX_GAP;
            epoch(a) == epoch(b) && second.after(first).is_some_and(|distance| (0..=reach).contains(&distance))
        };
        loads.chunk_by(is_near).map(SmallVec::from_slice).collect()
    }

    fn region(&self, function: &Function, loads: &[(Value, Address)], bytes: &[Byte<Value>]) -> Region {
        let lowest = loads[0].1;
        let offset_of = |address: Address| address.offset.wrapping_sub(lowest.offset) as usize;
        let access_of = |load: Value| function[load].op.access().expect("it is a load");
        let anchor = loads.iter().map(|&(load, _)| load).min_by_key(|load| self.positions[load]).unwrap_or(loads[0].0);
        let ends = loads.iter().map(|&(load, address)| offset_of(address) + function[load].ty.bytes() as usize);
        let mut end = ends.max().unwrap_or(0);
        // Scalars that nearly fill a register are loaded whole, if the rest is there to be read.
        if loads.len() > 1 && end < bytes.len() && lowest.is_dereferenceable(bytes.len() as u32, function, self.module)
        {
            end = bytes.len();
        }
        // What one register can hold is best loaded as one, even if it lies across the end of a block.
        let offsets = sourced(bytes).filter_map(|(_, value, offset)| {
            loads.iter().find(|(load, _)| *load == value).map(|&(_, address)| offset_of(address) + offset)
        });
        let first = offsets.clone().min().unwrap_or(0) & !3;
        let last = offsets.max().unwrap_or(0);
        let straddles = last - first < BLOCK && first / BLOCK != last / BLOCK && first + BLOCK <= end;
        let skipped = if straddles { first } else { 0 };
        let mut access = Access { align_log2: 0, ..access_of(anchor) };
        for &(load, address) in loads {
            let own = access_of(load);
            access = Tags::of(own).restrict(access);
            access.flags &= own.flags;
            let distance = offset_of(address).abs_diff(skipped) as u64;
            access.align_log2 = access.align_log2.max(own.at_offset(distance).align_log2);
        }
        Region {
            anchor,
            start: Address { offset: lowest.offset.wrapping_add(skipped as i64), ..lowest },
            size: end - skipped,
            epoch: self.facts[self.positions[&anchor]].epoch,
            access,
        }
    }
}
