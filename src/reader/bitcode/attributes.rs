//! Attributes. A group holds those of one parameter, of a result or of a function; a list has the groups of a call.

use super::stream::{Block, Fields, signed};
use super::text::{Flags, Piece, Quoted, Wide, numbered, put, when};
use super::types::Ty;
use super::{Decoder, block, damaged, unknown};
use crate::Result;
use crate::ir::hash::Map;

/// In the order of their codes, from 1.
const NAMES: &str = "align alwaysinline byval inlinehint inreg minsize naked nest noalias nobuiltin nocapture noduplicate
    noimplicitfloat noinline nonlazybind noredzone noreturn nounwind optsize readnone readonly returned returns_twice
    signext alignstack ssp sspreq sspstrong sret sanitize_address sanitize_thread sanitize_memory uwtable zeroext builtin
    cold optnone inalloca nonnull jumptable dereferenceable dereferenceable_or_null convergent safestack argmemonly
    swiftself swifterror norecurse inaccessiblememonly inaccessiblemem_or_argmemonly allocsize writeonly speculatable
    strictfp sanitize_hwaddress nocf_check optforfuzzing shadowcallstack speculative_load_hardening immarg willreturn
    nofree nosync sanitize_memtag preallocated nomerge null_pointer_is_valid noundef byref mustprogress nocallback hot
    noprofile vscale_range swiftasync nosanitize_coverage elementtype disable_sanitizer_instrumentation nosanitize_bounds
    allocalign allocptr allockind presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug writable
    coro_only_destroy_when_complete dead_on_unwind range sanitize_numerical_stability initializes hybrid_patchable
    sanitize_realtime sanitize_realtime_blocking coro_elide_safe noext nodivergencesource sanitize_type captures
    dead_on_return sanitize_alloc_token nocreateundeforpoison";

/// What a group is about. Parameters count from 1.
pub(super) const RESULT: u64 = 0;
pub(super) const FUNCTION: u64 = u32::MAX as u64;

#[derive(Default)]
pub(super) struct Attributes {
    /// Each attribute has a blank before it. A function's group is written out once, and this is its ` #N`.
    spellings: Vec<String>,
    /// The index of a spelling, by the number of a list and a place in it.
    places: Map<(u64, u64), usize>,
    lists: u64,
}

/// The attributes that a list has for a place. List 0 is empty.
pub(super) struct AttributesAt(pub u64, pub u64);

impl Piece for AttributesAt {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        let attributes = &decoder.attributes;
        if self.0 > attributes.lists {
            return Err(damaged("there is no such list of attributes"));
        }
        out.extend(attributes.places.get(&(self.0, self.1)).map(|&index| &*attributes.spellings[index]));
        decoder.check_length(out)
    }
}

impl Decoder<'_> {
    pub(super) fn read_attributes(&mut self, module: &Block, out: &mut String) -> Result<()> {
        let names: Vec<&str> = NAMES.split_ascii_whitespace().collect();
        let mut groups = Map::default();
        for (_, mut fields) in self.stream.read_inner(module, block::ATTRIBUTE_GROUPS)?.records() {
            let [number, place] = fields.several()?;
            let mut spelling = String::new();
            while !fields.is_empty() {
                spelling.push(' ');
                self.attribute(&names, &mut fields, &mut spelling)?;
            }
            if place == FUNCTION {
                put!(self, out, "attributes #", number, " = {", &spelling, " }\n");
                spelling = format!(" #{number}");
            }
            groups.insert(number, (place, self.attributes.spellings.len()));
            self.attributes.spellings.push(spelling);
        }
        for (_, fields) in self.stream.read_inner(module, block::ATTRIBUTE_LISTS)?.records() {
            self.attributes.lists += 1;
            for number in fields.0 {
                let &(place, index) = groups.get(number).ok_or_else(|| damaged("there is no such attribute group"))?;
                self.attributes.places.insert((self.attributes.lists, place), index);
            }
        }
        Ok(())
    }

    fn attribute(&self, names: &[&str], fields: &mut Fields, out: &mut String) -> Result<()> {
        let form = fields.take()?;
        if let 3 | 4 = form {
            put!(self, out, Quoted(&fields.terminated()?.bytes()));
            if form == 4 {
                put!(self, out, "=", Quoted(&fields.terminated()?.bytes()));
            }
            return Ok(());
        }
        let code = fields.take()?;
        let name = *numbered(names, code.wrapping_sub(1), "").map_err(|_| unknown("an attribute", code))?;
        put!(self, out, name);
        match form {
            0 => {}
            1 => self.attribute_argument(name, fields.take()?, out)?,
            6 => put!(self, out, "(", Ty(fields.take()?), ")"),
            7 => {
                let bits = fields.take()?;
                put!(self, out, "(i", bits, " ");
                self.range(bits, fields, out)?;
                put!(self, out, ")");
            }
            8 => {
                let [count, bits] = fields.several()?;
                for index in 0..count {
                    put!(self, out, if index == 0 { "((" } else { "), (" });
                    self.range(bits, fields, out)?;
                }
                put!(self, out, "))");
            }
            _ => return Err(unknown("a form of attribute", form)),
        }
        Ok(())
    }

    /// `first, end`
    pub(super) fn range(&self, bits: u64, fields: &mut Fields, out: &mut String) -> Result<()> {
        if bits <= 64 {
            put!(self, out, signed(fields.take()?), ", ", signed(fields.take()?));
            return Ok(());
        }
        let lengths = fields.take()?;
        let mut end = |length| fields.slice(length).map(|words| Wide { words: words.0, bits, is_signed: true });
        put!(self, out, end(lengths & 0xffff_ffff)?, ", ", end(lengths >> 32)?);
        Ok(())
    }

    fn attribute_argument(&self, name: &str, number: u64, out: &mut String) -> Result<()> {
        let high = number >> 32;
        let low = number & 0xffff_ffff;
        match name {
            "align" => put!(self, out, " ", number),
            "uwtable" => put!(self, out, when(number == 1, "(sync)")),
            "allocsize" if low == 0xffff_ffff => put!(self, out, "(", high, ")"),
            "allocsize" | "vscale_range" => put!(self, out, "(", high, ",", low, ")"),
            "allockind" => {
                let mut kinds = String::new();
                let words = [",alloc", ",realloc", ",free", ",uninitialized", ",zeroed", ",aligned"];
                put!(self, &mut kinds, Flags(number, &words));
                put!(self, out, "(\"", kinds.trim_start_matches(','), "\")");
            }
            "memory" => self.memory(number, out)?,
            "captures" => {
                put!(self, out, "(", captured(number >> 4));
                if number & 15 != number >> 4 {
                    put!(self, out, ", ret: ", captured(number));
                }
                put!(self, out, ")");
            }
            _ => put!(self, out, "(", number, ")"),
        }
        Ok(())
    }

    /// Two bits for each kind of memory. The highest byte says which kinds there are.
    fn memory(&self, effects: u64, out: &mut String) -> Result<()> {
        let (kinds, other): (&[&str], usize) = match effects >> 56 {
            0 => (&["argmem", "inaccessiblemem", ""], 2),
            1 => (&["argmem", "inaccessiblemem", "errnomem", "", "target_mem0", "target_mem1"], 3),
            version => return Err(unknown("a `memory` attribute", version)),
        };
        let allowed = |index: usize| ["none", "read", "write", "readwrite"][(effects >> (2 * index) & 3) as usize];
        put!(self, out, "(", allowed(other));
        for (index, &kind) in kinds.iter().enumerate().filter(|&(index, _)| allowed(index) != allowed(other)) {
            put!(self, out, ", ", kind, ": ", allowed(index));
        }
        put!(self, out, ")");
        Ok(())
    }
}

/// Two bits for how much of the address is captured, and two for the provenance.
fn captured(bits: u64) -> &'static str {
    match (bits & 3, bits >> 2 & 3) {
        (0, 0) => "none",
        (1, 0) => "address_is_null",
        (_, 0) => "address",
        (0, 1) => "read_provenance",
        (0, _) => "provenance",
        (1, 1) => "address_is_null, read_provenance",
        (1, _) => "address_is_null, provenance",
        (_, 1) => "address, read_provenance",
        _ => "address, provenance",
    }
}

/// A calling convention, with a blank before it.
pub(super) struct Convention(pub u64);

impl Piece for Convention {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        match self.0 {
            0 => {}
            8 => put!(decoder, out, " fastcc"),
            number => put!(decoder, out, " cc", number),
        }
        Ok(())
    }
}
