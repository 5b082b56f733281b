//! What the verifier knows at one point of one path: what each register and each word of the stack holds.

use std::rc::Rc;

use super::Kernel;
use super::number::Number;
use crate::analysis::Known;
use crate::ir::{Op, SymbolId, Type, Value};
use crate::targets::bpf::insn::FP;

pub(super) const STACK_BYTES: i64 = 512;
pub(super) const REGISTERS: usize = FP as usize + 1;

/// A set of registers, and above those of the words of the stack from `r10` down.
pub(super) type Locations = u128;
/// A location that is never live.
const NOWHERE: usize = Locations::BITS as usize - 1;

/// Numbers with one `id` are copies of each other, so that a test of one bounds all. With 0 it has no copies.
#[derive(Clone, Copy, PartialEq, Default)]
pub(super) struct Link {
    pub id: u32,
    /// The one constant that has been added since.
    pub added: Option<i32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Scalar {
    pub number: Number,
    pub link: Link,
    /// Whether the verifier knows no more than this. It may, of what a caller passes or a loader sets.
    pub is_sure: bool,
}

/// What a pointer leads into.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Region {
    Stack,
    /// With the offset of the field for the packet's start, if it has one. The field for the end follows.
    Context(Option<i16>),
    Map(SymbolId),
    /// A map's value, a section of variables or a ring buffer's record.
    Memory {
        size: u32,
        is_constant: bool,
    },
    /// With the bytes from the variable part of the offset on that a comparison has shown to be there.
    Packet {
        checked: i32,
    },
    PacketEnd,
    /// Anything else, which may even be a number to the verifier.
    Unknown,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pointer {
    pub region: Region,
    /// Its offset is the sum of these two.
    pub fixed: i64,
    pub variable: Known,
    /// Shared by the copies that one test for null, or against the packet's end, speaks of.
    pub id: u32,
    pub may_be_null: bool,
    pub is_sure: bool,
    /// The last variable that was added to it, as a place in `Machine::terms`.
    pub term: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Scalar(Scalar),
    Pointer(Pointer),
}

impl Pointer {
    pub fn to(region: Region) -> Pointer {
        let variable = Known::constant(Type::I64, 0);
        Pointer { region, fixed: 0, variable, id: 0, may_be_null: false, is_sure: true, term: None }
    }
}

impl Content {
    pub fn number(number: Number, is_sure: bool) -> Content {
        Content::Scalar(Scalar { number, link: Link::default(), is_sure })
    }

    /// What the model has lost track of.
    pub fn vague() -> Content {
        Content::number(Number::any(), false)
    }

    pub fn is_in_stack(&self) -> bool {
        matches!(self, Content::Pointer(Pointer { region: Region::Stack, .. }))
    }

    /// Only the current frame is followed.
    fn in_another_frame(self) -> Content {
        if self.is_in_stack() { Content::Pointer(Pointer::to(Region::Unknown)) } else { self }
    }

    pub fn is_sure(&self) -> bool {
        match self {
            Content::Scalar(scalar) => scalar.is_sure,
            Content::Pointer(pointer) => pointer.is_sure,
        }
    }

    /// Whether all that is allowed with this is allowed with the other too.
    pub fn covers(&self, other: &Content) -> bool {
        match (self, other) {
            (Content::Scalar(own), Content::Scalar(other)) => {
                own.number.either(other.number) == own.number && (own.link.id == 0 || other.link.id != 0)
            }
            (Content::Pointer(own), Content::Pointer(other)) => {
                let covers_region = match (own.region, other.region) {
                    (Region::Packet { checked }, Region::Packet { checked: more }) => checked <= more,
                    (own, other) => own == other,
                };
                covers_region
                    && own.fixed == other.fixed
                    && own.may_be_null >= other.may_be_null
                    && own.variable.either(other.variable) == own.variable
            }
            _ => false,
        }
    }
}

/// A register that has been stored at the start of a word of the stack.
#[derive(Clone, Copy)]
pub(super) struct Spill {
    pub word: usize,
    pub bits: u32,
    pub content: Content,
    /// The instruction that stored it.
    pub store: Value,
}

#[derive(Clone)]
pub(super) struct State {
    pub registers: [Content; REGISTERS],
    pub spills: Rc<Vec<Spill>>,
    /// What the callers' registers and spills hold, by their locations. A comparison may tell about those too.
    suspended: Rc<Vec<(usize, Content)>>,
    /// For each word, the bytes that are in no spill, but of which the verifier may know something.
    vague_bytes: [u8; STACK_BYTES as usize / 8],
    /// The last variable that a counter was compared with, as a place in `Machine::terms`.
    pub limit: Option<u32>,
    /// Whether the path has been through a loop that ends by the kernel's own count.
    pub has_iterated: bool,
    /// Whether it has taken a branch that the verifier may be able to decide.
    pub has_guessed: bool,
    /// The depth of the loop that it is in, if it has given up that loop's counters.
    pub given_up: Option<u32>,
}

/// The word that holds a byte of the stack.
pub(super) fn word_of(offset: i64) -> Option<usize> {
    (-STACK_BYTES..0).contains(&offset).then(|| (-1 - offset) as usize / 8)
}

/// Of an access that is within one word.
fn byte_mask(offset: i64, bytes: i64) -> u8 {
    (((1u32 << bytes) - 1) << (offset & 7)) as u8
}

impl State {
    pub fn new() -> State {
        let mut registers = [Content::vague(); REGISTERS];
        registers[usize::from(FP)] = Content::Pointer(Pointer::to(Region::Stack));
        State {
            registers,
            spills: Rc::default(),
            suspended: Rc::default(),
            vague_bytes: [0; _],
            limit: None,
            has_iterated: false,
            has_guessed: false,
            given_up: None,
        }
    }

    fn spill(&self, word: usize) -> Option<&Spill> {
        self.spills.iter().find(|spill| spill.word == word)
    }

    /// What a register or a spill holds, by its number in `Locations`.
    pub fn at(&self, location: usize) -> Option<&Content> {
        self.registers.get(location).or_else(|| Some(&self.spill(location - REGISTERS)?.content))
    }

    /// Changes each register and spill for which `change` has something new.
    pub fn update(&mut self, change: impl Fn(usize, &Content) -> Option<Content>) {
        for (location, content) in self.registers.iter_mut().enumerate() {
            if let Some(new) = change(location, content) {
                *content = new;
            }
        }
        for at in 0..self.spills.len() {
            if let Some(new) = change(REGISTERS + self.spills[at].word, &self.spills[at].content) {
                Rc::make_mut(&mut self.spills)[at].content = new;
            }
        }
        for at in 0..self.suspended.len() {
            if let Some(new) = change(NOWHERE, &self.suspended[at].1) {
                Rc::make_mut(&mut self.suspended)[at].1 = new;
            }
        }
    }

    pub fn update_pointers(&mut self, change: impl Fn(Pointer) -> Option<Content>) {
        self.update(|_, content| if let Content::Pointer(pointer) = content { change(*pointer) } else { None });
    }

    /// Gives a register what a comparison has shown, and its copies too.
    pub fn learn(&mut self, register: u8, known: Scalar, kernel: Kernel) {
        self.registers[usize::from(register)] = Content::Scalar(known);
        if known.link.id == 0 {
            return;
        }
        self.update(|_, content| match *content {
            Content::Scalar(Scalar { link, .. }) if link.id == known.link.id => {
                let distance = i64::from(link.added.unwrap_or(0)) - i64::from(known.link.added.unwrap_or(0));
                let number = match distance {
                    0 => known.number,
                    _ => known.number.apply(Op::Add, Type::I64, Number::constant(distance as u64), kernel),
                };
                Some(Content::Scalar(Scalar { number, link, is_sure: known.is_sure }))
            }
            _ => None,
        });
    }

    /// Notes that the bytes from `start` up to `end` are written with something that is not followed.
    pub fn overwrite(&mut self, start: i64, end: i64, is_sure: bool) {
        let end = end.min(0);
        let mut offset = start.max(-STACK_BYTES);
        while let Some(word) = word_of(offset)
            && offset < end
        {
            if let Some(at) = self.spills.iter().position(|spill| spill.word == word) {
                Rc::make_mut(&mut self.spills).swap_remove(at);
            }
            let next = end.min((offset | 7) + 1);
            let mask = byte_mask(offset, next - offset);
            self.vague_bytes[word] = self.vague_bytes[word] & !mask | if is_sure { 0 } else { mask };
            offset = next;
        }
    }

    pub fn load(&self, offset: i64, bits: u32, kernel: Kernel) -> Content {
        let any = |is_sure| Content::number(Number::of_width(bits, Op::ZExt), is_sure);
        let Some(word) = word_of(offset) else { return any(false) };
        let mask = byte_mask(offset, (bits / 8).into());
        let Some(spill) = self.spill(word).filter(|spill| byte_mask(0, (spill.bits / 8).into()) & mask != 0) else {
            return any(self.vague_bytes[word] & mask != mask);
        };
        let is_kept = offset % 8 == 0 && (bits == spill.bits || bits < spill.bits && kernel == Kernel::New);
        match spill.content {
            Content::Scalar(scalar) if scalar.number.value() == Some(0) && bits <= spill.bits => spill.content,
            Content::Scalar(scalar) if is_kept && !scalar.number.fits(bits) => {
                Content::number(scalar.number.cut(bits), scalar.is_sure)
            }
            content if is_kept => content,
            content => any(content.is_sure()),
        }
    }

    /// The state in which a static function starts that is called with so many arguments.
    pub fn in_callee(&self, arguments: usize) -> State {
        let mut callee = State { has_guessed: self.has_guessed, given_up: self.given_up.and(Some(0)), ..State::new() };
        (1..=arguments).for_each(|register| callee.registers[register] = self.registers[register].in_another_frame());
        let registers = (6..usize::from(FP)).map(|register| (register, self.registers[register]));
        let spills = self.spills.iter().map(|spill| (REGISTERS + spill.word, spill.content));
        callee.suspended = Rc::new(self.suspended.iter().copied().chain(registers).chain(spills).collect());
        callee
    }

    /// Takes the result of that function, and what it has found out.
    pub fn resume(&mut self, exit: &State) {
        let (outer, own) = exit.suspended.split_at(self.suspended.len());
        self.update(|location, _| own.iter().find(|&&(other, _)| other == location).map(|&(_, content)| content));
        self.suspended = Rc::new(outer.to_vec());
        self.registers[0] = exit.registers[0].in_another_frame();
        self.has_guessed |= exit.has_guessed;
    }

    /// For where the verifier may have seen comparisons that the model has not.
    pub fn doubt_copies(&mut self) {
        self.update(|_, content| match *content {
            Content::Scalar(scalar) if scalar.link.id != 0 => {
                Some(Content::Scalar(Scalar { is_sure: false, ..scalar }))
            }
            Content::Pointer(pointer) if pointer.may_be_null || matches!(pointer.region, Region::Packet { .. }) => {
                Some(Content::Pointer(Pointer { is_sure: false, ..pointer }))
            }
            _ => None,
        });
    }

    /// Whether this holds no more than the other in one location.
    pub fn covers_at(&self, other: &State, location: usize) -> bool {
        match (self.at(location), other.at(location)) {
            (Some(own), Some(other)) => own.covers(other),
            (own, _) => own.is_none(),
        }
    }
}

pub(super) fn each(mut locations: Locations) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let location = (locations != 0).then(|| locations.trailing_zeros() as usize)?;
        locations &= locations - 1;
        Some(location)
    })
}
