//! How types are written.

use smallvec::SmallVec;

use super::{Shape, Ty};
use crate::ir::Type;
use crate::reader::Reader;
use crate::reader::lexer::{Lexer, shown, starts_token};
use crate::{Error, Result};

impl Lexer<'_> {
    /// Takes one of the few types that most values have, if it is plain to see that no suffix follows.
    fn common_type(&mut self) -> Option<Type> {
        let (ty, length, after, next) = match *self.window()? {
            [b'p', b't', b'r', after, next] => (Type::PTR, 3, after, next),
            [b'i', b'3', b'2', after, next] => (Type::I32, 3, after, next),
            [b'i', b'6', b'4', after, next] => (Type::I64, 3, after, next),
            [b'i', b'1', b'6', after, next] => (Type::I16, 3, after, next),
            [b'i', b'8', after, next, _] => (Type::I8, 2, after, next),
            [b'i', b'1', after, next, _] => (Type::I1, 2, after, next),
            _ => return None,
        };
        self.at += match after {
            b',' => length,
            b' ' if next == b'%' || starts_token(next) && !matches!(next, b'*' | b'(' | b'a') => length + 1,
            _ => return None,
        };
        Some(ty)
    }

    /// Whether it is plain to see that a type comes next, which saves asking the vocabulary if it is a keyword.
    #[inline]
    pub fn at_common_type(&self) -> bool {
        matches!(self.window::<5>(), Some([b'i', b'0'..=b'9', ..] | [b'p', b't', b'r', b' ', _] | b"void "))
    }
}

impl<'a> Reader<'a> {
    /// `%name = type ...`
    pub fn type_definition(&mut self) -> Result<()> {
        let at = self.lex.at;
        let name = self.lex.name(b'%')?;
        self.lex.expect(b'=')?;
        self.lex.expect_word("type")?;
        if self.lex.eat_word("opaque") {
            return Ok(());
        }
        let body = self.ty()?;
        let known = self.caches.types.find(name).is_some();
        match (self.caches.types.by_name(name), self.caches.types.shape(body).cloned()) {
            (Ty::Compound(id), Some(shape @ Shape::Struct { .. }))
                if self.caches.types.compounds[id].shape == Shape::Opaque =>
            {
                self.caches.types.compounds[id].shape = shape;
            }
            _ if !known => self.caches.types.give_name(name, body),
            _ => return Err(self.lex.invalid_at(at, format!("the type `%{name}` is defined twice, or too late"))),
        }
        Ok(())
    }

    pub fn ty(&mut self) -> Result<Ty> {
        if let Some(ty) = self.lex.common_type() {
            return Ok(Ty::Plain(ty));
        }
        let ty = self.type_without_suffixes()?;
        match (self.lex.peek(), self.lex.ahead(1)) {
            (b'*' | b'(', _) | (b'a', b'd') => self.type_suffixes(ty),
            _ => Ok(ty),
        }
    }

    /// A type that the IR has too, other than `void`.
    pub fn plain_type(&mut self) -> Result<Type> {
        let at = self.lex.at;
        match self.ty()? {
            Ty::Plain(ty) if ty != Type::VOID => Ok(ty),
            ty => Err(self
                .lex
                .invalid_at(at, format!("expected a scalar or vector, not `{}`", self.caches.types.describe(ty)))),
        }
    }

    /// Address spaces, typed pointers and the parameters of function types.
    #[inline(never)]
    fn type_suffixes(&mut self, mut ty: Ty) -> Result<Ty> {
        loop {
            if self.lex.eat(b'*') {
                ty = Ty::Plain(Type::PTR);
            } else if self.lex.eat_word("addrspace") {
                let pointer = Ty::Plain(Type::pointer(self.address_space()?));
                if !self.lex.eat(b'*') && ty != Ty::Plain(Type::PTR) {
                    return Err(self.lex.expected("`*`"));
                }
                ty = pointer;
            } else if self.lex.eat(b'(') {
                let (params, variadic) = self.type_list(b')')?;
                ty = self.caches.types.intern(Shape::Function { result: ty, params, variadic });
            } else {
                return Ok(ty);
            }
        }
    }

    /// The `(N)` after `addrspace`.
    pub fn address_space(&mut self) -> Result<u32> {
        let at = self.lex.at;
        self.lex.expect(b'(')?;
        let space = if self.lex.peek() == b'"' {
            let name = self.lex.string()?;
            if !matches!(&*name, "A" | "G" | "P") {
                return Err(self.lex.invalid_at(at, "an address space is a number, or is named `A`, `G` or `P`"));
            }
            let stated = self.caches.types.data_layout.named_spaces.iter().rfind(|(known, _)| *known == name);
            stated.map_or(0, |&(_, space)| space.into())
        } else {
            self.lex.number()?
        };
        self.lex.expect(b')')?;
        if space > u64::from(Type::MAX_BITS) || self.caches.types.data_layout.narrow_spaces.contains(&(space as u32)) {
            return Err(self.lex.unsupported_at(at, &format!("address space {space}")));
        }
        Ok(space as u32)
    }

    /// The types up to `close`, and whether `...` ends them.
    fn type_list(&mut self, close: u8) -> Result<(SmallVec<[Ty; 4]>, bool)> {
        self.enter()?;
        let mut types = SmallVec::new();
        let mut first = true;
        let mut variadic = false;
        while self.lex.more(&mut first, close)? {
            if close == b')' && self.lex.eat_word("...") {
                self.lex.expect(close)?;
                variadic = true;
                break;
            }
            types.push(self.ty()?);
        }
        self.leave();
        Ok((types, variadic))
    }

    fn type_without_suffixes(&mut self) -> Result<Ty> {
        let start = self.lex;
        if self.lex.peek() == b'%' {
            return self.lex.name(b'%').map(|name| self.caches.types.by_name(name));
        }
        let angled = self.lex.eat(b'<');
        if self.lex.eat(b'{') {
            let (fields, _) = self.type_list(b'}')?;
            if angled {
                self.lex.expect(b'>')?;
            }
            return Ok(self.caches.types.intern(Shape::Struct { fields, packed: angled }));
        }
        if angled || self.lex.eat(b'[') {
            return self.sequence_type(start.at, angled);
        }
        Ok(Ty::Plain(match self.lex.word() {
            b"ptr" => Type::PTR,
            b"void" => Type::VOID,
            b"float" => Type::F32,
            b"double" => Type::F64,
            b"half" => Type::F16,
            b"bfloat" => Type::BF16,
            b"x86_fp80" => Type::F80,
            b"fp128" => Type::F128,
            b"token" => Type::TOKEN,
            b"label" => return Ok(Ty::Label),
            b"metadata" => return Ok(Ty::Metadata),
            word @ (b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target") => {
                return Err(start.unsupported_at(start.at, &format!("the type `{}`", shown(word))));
            }
            [b'i', b'0', ..] if let Some((bits @ 1..=128, _)) = start.digits(1) => Type::int(bits as u32),
            [b'i', b'1'..=b'9', ..] => match start.digits(1) {
                Some((bits, _)) if bits <= u64::from(Type::MAX_BITS) => Type::int(bits as u32),
                _ => {
                    let limit = Error::limit(format!("an integer may have at most {} bits", Type::MAX_BITS));
                    return Err(start.place(start.at, limit));
                }
            },
            _ => return Err(start.expected("a type")),
        }))
    }

    /// An array or vector type, after its opening bracket.
    fn sequence_type(&mut self, at: usize, is_vector: bool) -> Result<Ty> {
        if self.lex.eat_word("vscale") {
            return Err(self.lex.unsupported_at(at, "a scalable vector"));
        }
        let length = self.lex.length()?;
        self.enter()?;
        let element = self.ty()?;
        self.leave();
        self.lex.expect(if is_vector { b'>' } else { b']' })?;
        match element {
            _ if !is_vector => Ok(self.caches.types.intern(Shape::Array { length, element })),
            Ty::Plain(lane) => {
                let lanes = u32::try_from(length).unwrap_or(u32::MAX);
                Type::vector(lane, lanes).map(Ty::Plain).map_err(|error| self.lex.place(at, error))
            }
            _ => Err(self.lex.invalid_at(at, "a vector has one or more lanes, of integers, floats or pointers")),
        }
    }
}
