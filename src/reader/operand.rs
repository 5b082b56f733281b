//! Operands. A constant expression becomes the instructions that compute it, just before its user.

use super::body::Body;
use super::instruction::Kind;
use super::types::Ty;
use crate::Result;
use crate::ir::{Args, Op, SymbolId, Type, Value};

impl Body<'_, '_> {
    pub fn typed_scalar(&mut self) -> Result<Value> {
        let ty = self.reader.plain_type()?;
        self.scalar(ty)
    }

    /// A comma, a type and a value.
    pub fn next_scalar(&mut self) -> Result<Value> {
        self.reader.lex.expect(b',')?;
        self.typed_scalar()
    }

    /// A value of any type but an aggregate.
    pub fn scalar(&mut self, ty: Type) -> Result<Value> {
        if self.reader.lex.peek() == b'%' {
            return self.use_local(Ty::Plain(ty)).map(|local| Value(local.index));
        }
        match self.reader.lex.small_integer(ty) {
            Some(bits) => Ok(self.ir.function.leaf(Op::Const(bits), ty)),
            None => self.constant(ty),
        }
    }

    /// Appends the scalars of a value of any type.
    pub fn value(&mut self, ty: Ty, into: &mut Args) -> Result<()> {
        match ty {
            Ty::Plain(ty) if ty != Type::VOID => self.scalar(ty).map(|value| into.push(value)),
            _ => self.aggregate(ty, into),
        }
    }

    pub fn typed_value(&mut self, into: &mut Args) -> Result<Ty> {
        let ty = self.reader.ty()?;
        self.value(ty, into).map(|()| ty)
    }

    fn aggregate(&mut self, ty: Ty, into: &mut Args) -> Result<()> {
        self.reader.caches.types.layout(ty)?;
        self.reader.caches.types.count(ty)?;
        if self.reader.lex.peek() == b'%' {
            let parts = self.use_local(ty).and_then(|local| self.parts(local))?;
            into.extend_from_slice(&self.buffers.parts[parts]);
        } else if let word @ (b"undef" | b"poison" | b"zeroinitializer") = self.reader.lex.peek_word() {
            self.reader.lex.advance(word.len());
            into.extend(self.reader.caches.types.flatten(ty)?.iter().map(|&(ty, _)| self.blank(word, ty)));
        } else if let Some(bytes) = self.reader.byte_string(ty)? {
            into.extend(bytes.iter().map(|&byte| self.ir.constant(Type::I8, byte.into())));
        } else {
            let mut members = self.reader.open_aggregate(ty)?;
            while let Some(member) = self.reader.next_member(&mut members)? {
                self.value(member.ty, into)?;
            }
        }
        Ok(())
    }

    fn blank(&mut self, word: &[u8], ty: Type) -> Value {
        match word {
            b"zeroinitializer" if ty != Type::TOKEN => self.ir.constant(ty, 0),
            _ => self.ir.function.leaf(Op::Undef, ty),
        }
    }

    pub fn address_of(&mut self, symbol: SymbolId) -> Value {
        let data = &self.reader.module.symbols[symbol];
        let ty = Type::pointer(data.address_space);
        match data.tls {
            Some(_) => self.ir.op(Op::TlsAddress(symbol), ty, &[]),
            None => self.ir.function.leaf(Op::Symbol(symbol), ty),
        }
    }

    fn constant(&mut self, ty: Type) -> Result<Value> {
        if let Some(symbol) = self.reader.address_constant(ty)? {
            return Ok(self.address_of(symbol));
        }
        if let Some(bits) = self.reader.lex.literal(ty)? {
            return Ok(self.ir.function.constant_from_bytes(ty, &bits));
        }
        match self.reader.lex.peek_word() {
            word @ (b"undef" | b"poison" | b"zeroinitializer" | b"none") if word != b"none" || ty == Type::TOKEN => {
                self.reader.lex.advance(word.len());
                Ok(self.blank(word, ty))
            }
            b"splat" | [] if ty.is_vector() => self.vector(ty),
            _ => self.expression(ty),
        }
    }

    /// Lanes that are no plain numbers are inserted into a constant of the rest.
    fn vector(&mut self, ty: Type) -> Result<Value> {
        let width = ty.lane().bytes() as usize;
        let mut bytes = vec![0; width * ty.lanes() as usize];
        let mut computed = Vec::new();
        let mut lanes = self.reader.open_vector(ty)?;
        while let Some(lane) = self.reader.next_lane(&mut lanes)? {
            let place = &mut bytes[lane as usize * width..][..width];
            if let Some(bits) = self.reader.lex.small_integer(ty.lane()) {
                place.copy_from_slice(&bits.to_le_bytes()[..width]);
            } else if let Some(bits) = self.reader.lex.literal(ty.lane())? {
                place.copy_from_slice(&bits);
            } else {
                let value = self.constant(ty.lane())?;
                // Reading an expression again for each lane would take exponential time if splats nest.
                if lanes.is_splat() {
                    return self.reader.lex.expect(b')').map(|()| self.ir.op(Op::Splat, ty, &[value]));
                }
                computed.push((lane, value));
            }
        }
        // Lanes that are left open agree with the others if those are alike, as more rules then apply.
        if !computed.is_empty() {
            let is_given = |&lane: &u32| computed.binary_search_by_key(&lane, |it| it.0).is_err();
            let mut given = (0..ty.lanes()).filter(is_given).map(|lane| &bytes[lane as usize * width..][..width]);
            if let Some(first) = given.next().filter(|&first| given.all(|lane| lane == first)) {
                bytes = first.repeat(ty.lanes() as usize);
            }
        }
        let mut vector = self.ir.function.constant_from_bytes(ty, &bytes);
        for (lane, value) in computed {
            if self.op(value) != Op::Undef {
                let lane = self.ir.constant(Type::I64, lane.into());
                vector = self.ir.op(Op::InsertLane, ty, &[vector, value, lane]);
            }
        }
        Ok(vector)
    }

    fn expression(&mut self, ty: Type) -> Result<Value> {
        let start = self.reader.lex;
        let refusal = || start.expected(&format!("a value of type `{ty}`"));
        let kind = Kind::of(self.reader.lex.word()).ok_or_else(refusal)?;
        let promises = self.reader.promises()?;
        let predicate = self.predicate(kind)?;
        if !self.reader.lex.eat(b'(') {
            return Err(refusal());
        }
        self.reader.enter()?;
        let value = match kind {
            Kind::ElementAddress => self.element_address(promises)?,
            Kind::Cast(op) => self.cast(op, promises)?,
            Kind::Binary(op) => {
                let a = self.typed_scalar()?;
                let b = self.next_scalar()?;
                self.ir.binary(op, a, b)
            }
            Kind::Compare { .. } => {
                let a = self.typed_scalar()?;
                let b = self.next_scalar()?;
                self.compare(predicate, a, b)
            }
            Kind::Select => {
                let condition = self.typed_scalar()?;
                let then = self.next_scalar()?;
                let otherwise = self.next_scalar()?;
                self.ir.select(condition, then, otherwise)
            }
            _ => self.lane_operation(kind)?,
        };
        self.reader.leave();
        self.reader.lex.expect(b')')?;
        if self.ir.ty(value) != ty {
            return Err(self.reader.mismatch(start.at, "this", Ty::Plain(self.ir.ty(value)), Ty::Plain(ty)));
        }
        Ok(value)
    }
}
