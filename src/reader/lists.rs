//! The brackets, commas and types of constant aggregates and vectors, for initializers and operands alike.

use super::Reader;
use super::lexer::Lexer;
use super::types::{Member, Shape, Ty};
use crate::Result;
use crate::ir::Type;

pub(super) struct Members {
    ty: Ty,
    next: u64,
    length: u64,
    closing: &'static [u8],
}

pub(super) struct Lanes<'a> {
    ty: Type,
    next: u32,
    /// Where the one value of a `splat` starts. It is read again for each lane.
    splat: Option<Lexer<'a>>,
}

impl Lanes<'_> {
    pub fn is_splat(&self) -> bool {
        self.splat.is_some()
    }
}

impl<'a> Reader<'a> {
    pub(super) fn open_aggregate(&mut self, ty: Ty) -> Result<Members> {
        let (opening, closing): (&[u8], &[u8]) = match self.caches.types.shape(ty) {
            Some(Shape::Array { .. }) => (b"[", b"]"),
            Some(Shape::Struct { packed: false, .. }) => (b"{", b"}"),
            Some(Shape::Struct { packed: true, .. }) => (b"<{", b"}>"),
            _ => {
                return Err(self
                    .lex
                    .invalid(format!("there are no constants of type `{}`", self.caches.types.describe(ty))));
            }
        };
        opening.iter().try_for_each(|&bracket| self.lex.expect(bracket))?;
        Ok(Members { ty, next: 0, length: self.caches.types.length(ty).unwrap_or(0), closing })
    }

    /// Moves to the next member's value, or past the end.
    pub(super) fn next_member(&mut self, members: &mut Members) -> Result<Option<Member>> {
        if members.next == members.length {
            return members.closing.iter().try_for_each(|&bracket| self.lex.expect(bracket)).map(|()| None);
        }
        if members.next > 0 {
            self.lex.expect(b',')?;
        }
        let member = self.caches.types.member(members.ty, members.next)?;
        members.next += 1;
        self.expect_type(member.ty)?;
        Ok(Some(member))
    }

    pub(super) fn open_vector(&mut self, ty: Type) -> Result<Lanes<'a>> {
        let is_splat = self.lex.eat_word("splat");
        if !self.lex.eat(if is_splat { b'(' } else { b'<' }) {
            return Err(self.lex.expected(&format!("a constant of type `{ty}`")));
        }
        Ok(Lanes { ty, next: 0, splat: is_splat.then_some(self.lex) })
    }

    /// Moves to the next lane's value, or past the end.
    pub(super) fn next_lane(&mut self, lanes: &mut Lanes<'a>) -> Result<Option<u32>> {
        match lanes.splat {
            Some(_) if lanes.next == lanes.ty.lanes() => return self.lex.expect(b')').map(|()| None),
            None if lanes.next == lanes.ty.lanes() => return self.lex.expect(b'>').map(|()| None),
            Some(value) => self.lex = value,
            None if lanes.next > 0 => self.lex.expect(b',')?,
            None => {}
        }
        self.expect_type(Ty::Plain(lanes.ty.lane()))?;
        lanes.next += 1;
        Ok(Some(lanes.next - 1))
    }

    #[inline]
    pub(super) fn expect_type(&mut self, expected: Ty) -> Result<()> {
        let at = self.lex.at;
        match self.ty()? {
            found if found == expected => Ok(()),
            found => Err(self.mismatch(at, "this", found, expected)),
        }
    }

    #[cold]
    pub(super) fn mismatch(&self, at: usize, what: &str, found: Ty, expected: Ty) -> crate::Error {
        let [found, expected] = [found, expected].map(|ty| self.caches.types.describe(ty));
        self.lex.invalid_at(at, format!("{what} has type `{found}`, but `{expected}` is needed here"))
    }
}
