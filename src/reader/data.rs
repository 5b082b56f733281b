//! Initializers. They are written straight into bytes, and their expressions are reduced to what a linker can do.

use super::globals::{Role, Variable};
use super::lexer::shown;
use super::types::{Shape, Ty};
use super::{Label, Reader};
use crate::ir::metadata::unescape;
use crate::ir::{Address, Contents, Initializer, Symbol, SymbolId, SymbolKind, Type};
use crate::{Error, Result};

/// `plus - minus + addend`
#[derive(Clone, Copy, Default)]
struct Sum {
    plus: Option<SymbolId>,
    minus: Option<SymbolId>,
    addend: i64,
}

impl Sum {
    fn number(addend: i64) -> Sum {
        Sum { addend, ..Sum::default() }
    }

    fn as_number(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.addend)
    }

    fn add(self, other: Sum) -> Option<Sum> {
        let either = |a: Option<SymbolId>, b: Option<SymbolId>| a.and(b).is_none().then_some(a.or(b));
        let addend = self.addend.wrapping_add(other.addend);
        let sum = Sum { plus: either(self.plus, other.plus)?, minus: either(self.minus, other.minus)?, addend };
        Some(if sum.plus == sum.minus { Sum::number(addend) } else { sum })
    }

    fn negated(self) -> Sum {
        Sum { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn initialize(&mut self, variable: &Variable<'a>) -> Result<()> {
        self.lex = variable.initializer.unwrap_or(self.lex);
        let result = match variable.role {
            Role::Symbol(symbol) => self.initialize_symbol(symbol, variable),
            _ if variable.initializer.is_none() => Ok(()),
            role => self.special_list(role, variable.ty),
        };
        result.map_err(|error| self.lex.place(variable.at, error))?;
        if variable.initializer.is_some() && self.lex.at != variable.end {
            return Err(self.lex.expected("the end of the initializer"));
        }
        if let (Role::Symbol(symbol), Some((stated, groups))) = (variable.role, variable.attributes.as_deref()) {
            let mut settings = stated.settings.clone();
            for &group in groups {
                settings.inherit(&self.group(group)?.settings);
            }
            self.module.symbols[symbol].settings = settings;
        }
        Ok(())
    }

    fn initialize_symbol(&mut self, id: SymbolId, variable: &Variable<'a>) -> Result<()> {
        let layout = self.caches.types.layout(variable.ty);
        let (size, mut align) = layout.as_ref().map_or((0, 1), |layout| (layout.size, layout.align));
        self.module.symbols[id].kind = match self.module.symbols[id].kind {
            SymbolKind::Variable { constant, .. } => {
                let mut contents = None;
                if variable.initializer.is_some() {
                    if layout?.size > Symbol::MAX_SIZE {
                        return Err(Error::limit("a variable may have at most 2^47 bytes"));
                    }
                    contents = Some(self.contents(variable.ty)?);
                    // The x86-64 ABI promises this much of a large array.
                    if size > 16 && self.module.symbols[id].section.is_none() {
                        align = align.max(16);
                    }
                }
                self.module.symbols[id].align_log2.get_or_insert(align.trailing_zeros() as u8);
                SymbolKind::Variable { size, constant, contents }
            }
            SymbolKind::Alias { .. } => {
                let (target, offset) = self.aliasee()?;
                SymbolKind::Alias { target, offset, size }
            }
            _ => SymbolKind::IFunc { resolver: self.aliasee()?.0 },
        };
        Ok(())
    }

    /// What an alias names has no type before it if it is an expression.
    pub(super) fn at_untyped_aliasee(&self) -> bool {
        matches!(self.lex.peek_word(), b"getelementptr" | b"bitcast" | b"addrspacecast" | b"inttoptr")
    }

    fn aliasee(&mut self) -> Result<(SymbolId, i64)> {
        let at = self.lex.at;
        match if self.at_untyped_aliasee() { self.sum(Type::PTR)? } else { self.typed_sum()?.1 } {
            Sum { plus: Some(symbol), minus: None, addend } => Ok((symbol, addend)),
            _ => Err(self.lex.invalid_at(at, "expected the address of a symbol")),
        }
    }

    /// A type, then a symbol or `null`.
    pub(super) fn symbol_or_null(&mut self) -> Result<Option<SymbolId>> {
        let at = self.lex.at;
        match self.typed_sum()?.1 {
            Sum { plus, minus: None, addend: 0 } => Ok(plus),
            _ => Err(self.lex.invalid_at(at, "expected a symbol or `null`")),
        }
    }

    /// `llvm.used` and its kin.
    fn special_list(&mut self, role: Role, ty: Ty) -> Result<()> {
        let Contents { bytes, addresses, .. } = self.contents(ty)?;
        if let Role::Used { by_linker } = role {
            for address in &addresses {
                let symbol = &mut self.module.symbols[address.symbol];
                symbol.linker_may_drop = !by_linker && (symbol.linker_may_drop || !symbol.used);
                symbol.used = true;
            }
            return Ok(());
        }
        // Each entry is `{ i32 priority, ptr function, ptr key }`.
        for (index, address) in addresses.iter().enumerate().filter(|(_, address)| address.offset % 24 == 8) {
            let priority =
                std::array::from_fn(|byte| bytes.get(address.offset as usize - 8 + byte).copied().unwrap_or(0));
            let entry = Initializer {
                priority: if self.big_endian { u32::from_be_bytes(priority) } else { u32::from_le_bytes(priority) },
                function: address.symbol,
                key: addresses.get(index + 1).filter(|key| key.offset == address.offset + 8).map(|key| key.symbol),
            };
            match role {
                Role::Constructors => self.module.constructors.push(entry),
                _ => self.module.destructors.push(entry),
            }
        }
        Ok(())
    }

    pub(super) fn contents(&mut self, ty: Ty) -> Result<Contents> {
        let is_string = self.lex.rest().starts_with(b"c\"");
        let size = self.caches.types.layout(ty)?.size;
        let mut contents = Contents::default();
        self.datum(ty, 0, &mut contents)?;
        contents.c_string = is_string && contents.bytes.len() as u64 + 1 == size && !contents.bytes.contains(&0);
        Ok(contents)
    }

    fn datum(&mut self, ty: Ty, offset: u64, into: &mut Contents) -> Result<()> {
        let at = self.lex.at;
        if let Ty::Plain(ty) = ty
            && let Some(bits) = self.lex.small_integer(ty)
        {
            return self.put_scalar(&mut bits.to_le_bytes()[..ty.bytes() as usize], offset, into);
        }
        if ["zeroinitializer", "undef", "poison"].iter().any(|word| self.lex.eat_word(word)) {
            return Ok(());
        }
        match ty {
            Ty::Plain(ty) if ty.is_vector() => self.vector_datum(ty, offset, into),
            Ty::Plain(ty) => match self.lex.literal(ty)? {
                Some(mut bits) => self.put_scalar(&mut bits, offset, into),
                None => match self.sum(ty)? {
                    Sum { plus: None, minus: None, addend } if ty.bits() <= 64 => {
                        let bits = addend as u64 & ty.lane_mask();
                        self.put_scalar(&mut bits.to_le_bytes()[..ty.bytes() as usize], offset, into)
                    }
                    Sum { plus: Some(symbol), minus, addend } if matches!(ty.bits(), 8 | 16 | 32 | 64) => {
                        let size = ty.bytes() as u8;
                        extend(into, offset + u64::from(size))?;
                        into.addresses.push(Address { offset, size, symbol, minus, addend });
                        Ok(())
                    }
                    _ => Err(self.lex.unsupported_at(at, "this expression in an initializer")),
                },
            },
            _ => match self.byte_string(ty)? {
                Some(bytes) => put(&bytes, offset, into),
                None => {
                    let mut members = self.open_aggregate(ty)?;
                    while let Some(member) = self.next_member(&mut members)? {
                        self.datum(member.ty, offset + member.offset, into)?;
                    }
                    Ok(())
                }
            },
        }
    }

    fn put_scalar(&mut self, bits: &mut [u8], offset: u64, into: &mut Contents) -> Result<()> {
        if bits.len() > 1 {
            if self.module.big_endian.is_none() {
                self.may_change_module()?;
                self.module.big_endian = Some(self.big_endian);
            }
            if self.big_endian {
                bits.reverse();
            }
        }
        put(bits, offset, into)
    }

    /// Lanes are packed with no gaps, even if they are not whole bytes.
    fn vector_datum(&mut self, ty: Type, offset: u64, into: &mut Contents) -> Result<()> {
        let width = u64::from(ty.lane_bits());
        let mut lanes = self.open_vector(ty)?;
        while let Some(lane) = self.next_lane(&mut lanes)? {
            let first_bit = u64::from(lane) * width;
            if width % 8 == 0 {
                self.datum(Ty::Plain(ty.lane()), offset + first_bit / 8, into)?;
                continue;
            }
            if self.big_endian {
                return Err(Error::unsupported("big-endian vectors whose lanes are not whole bytes are not supported"));
            }
            let mut value = Contents::default();
            self.datum(Ty::Plain(ty.lane()), 0, &mut value)?;
            extend(into, offset + u64::from(ty.bytes()))?;
            for bit in 0..width.min(value.bytes.len() as u64 * 8) {
                let set = value.bytes[bit as usize / 8] >> (bit % 8) & 1;
                into.bytes[(offset + (first_bit + bit) / 8) as usize] |= set << ((first_bit + bit) % 8);
            }
        }
        Ok(())
    }

    /// `c"..."`, if that comes next.
    pub(super) fn byte_string(&mut self, ty: Ty) -> Result<Option<std::borrow::Cow<'a, [u8]>>> {
        let at = self.lex.at;
        if !self.lex.eat_word("c") {
            return Ok(None);
        }
        let bytes = unescape(self.lex.quoted()?);
        let length = bytes.len() as u64;
        if self.caches.types.shape(ty) != Some(&Shape::Array { length, element: Ty::Plain(Type::I8) }) {
            let expected = self.caches.types.describe(ty);
            return Err(self.lex.invalid_at(at, format!("this string has type `[{length} x i8]`, not `{expected}`")));
        }
        Ok(Some(bytes))
    }

    fn typed_sum(&mut self) -> Result<(Type, Sum)> {
        let ty = self.plain_type()?;
        Ok((ty, self.sum(ty)?))
    }

    /// A scalar constant of at most 64 bits.
    fn sum(&mut self, ty: Type) -> Result<Sum> {
        let start = self.lex;
        if let Some(bits) = self.lex.literal(ty)? {
            let low = bits.iter().take(8).rev().fold(0, |low, &byte| low << 8 | u64::from(byte));
            return Ok(Sum::number(ty.signed(low)));
        }
        if let Some(symbol) = self.address_constant(ty)? {
            return Ok(Sum { plus: Some(symbol), ..Sum::default() });
        }
        let operation = self.lex.word();
        if matches!(operation, b"zeroinitializer" | b"undef" | b"poison") {
            return Ok(Sum::default());
        }
        self.promises()?;
        if operation.is_empty() || !self.lex.eat(b'(') {
            return Err(start.expected(&format!("a constant of type `{ty}`")));
        }
        self.enter()?;
        let sum = self.operation_on_sums(operation)?;
        self.leave();
        let sum = sum
            .ok_or_else(|| start.unsupported_at(start.at, &format!("this `{}` in an initializer", shown(operation))))?;
        self.lex.expect(b')')?;
        Ok(sum)
    }

    fn operation_on_sums(&mut self, operation: &[u8]) -> Result<Option<Sum>> {
        if operation == b"getelementptr" {
            return self.constant_element_address();
        }
        let (from, first) = self.typed_sum()?;
        if self.lex.eat_word("to") {
            let to = self.plain_type()?;
            return Ok(match (operation, first.as_number()) {
                _ if from.bits() > 64 || from.is_vector() => None,
                (b"inttoptr" | b"zext", Some(number)) => Some(Sum::number((number as u64 & from.lane_mask()) as i64)),
                (b"bitcast" | b"addrspacecast" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" | b"trunc", _) => {
                    (to.bits() <= from.bits()).then_some(first)
                }
                _ => None,
            });
        }
        self.lex.expect(b',')?;
        let (_, second) = self.typed_sum()?;
        Ok(match (operation, first.as_number().zip(second.as_number())) {
            (b"add", _) => first.add(second),
            (b"sub", _) => first.add(second.negated()),
            (b"mul", Some((a, b))) => Some(Sum::number(a.wrapping_mul(b))),
            (b"xor", Some((a, b))) => Some(Sum::number(a ^ b)),
            _ => None,
        })
    }

    fn constant_element_address(&mut self) -> Result<Option<Sum>> {
        let mut path = super::memory::Path::new(self.ty()?);
        self.lex.expect(b',')?;
        let (_, mut address) = self.typed_sum()?;
        while self.lex.eat(b',') {
            self.lex.eat_word("inrange");
            let Some(index) = self.typed_sum()?.1.as_number() else { return Ok(None) };
            path.step(&mut self.caches.types, Some(index))?;
        }
        address.addend = address.addend.wrapping_add(path.offset);
        Ok(Some(address))
    }

    /// A symbol or the address of a block, if one comes next.
    pub(super) fn address_constant(&mut self, ty: Type) -> Result<Option<SymbolId>> {
        let at = self.lex.at;
        let symbol = if self.lex.peek() == b'@' || self.lex.eat_word("no_cfi") {
            self.symbol()?
        } else if self.lex.eat_word("dso_local_equivalent") {
            // A stub that jumps to the function will do, as it does for one whose address means nothing.
            let function = self.symbol()?;
            self.may_change_module()?;
            let symbol = &mut self.module.symbols[function];
            symbol.unnamed_addr |= matches!(symbol.kind, SymbolKind::Function { .. });
            function
        } else if self.lex.eat_word("blockaddress") {
            self.block_address(at)?
        } else {
            return Ok(None);
        };
        let actual = Type::pointer(self.module.symbols[symbol].address_space);
        if ty != actual {
            return Err(self.lex.invalid_at(at, format!("this has type `{actual}`, not `{ty}`")));
        }
        Ok(Some(symbol))
    }

    fn block_address(&mut self, mentioned_at: usize) -> Result<SymbolId> {
        self.lex.expect(b'(')?;
        let function = self.symbol()?;
        self.lex.expect(b',')?;
        let block = self.lex.name(b'%')?;
        self.lex.expect(b')')?;
        if let Some(&symbol) = self.names.label_symbols.get(&(function, block)) {
            return Ok(symbol);
        }
        self.may_change_module()?;
        let symbol = self.module.add_label(function);
        self.names.labels.entry(function).or_default().push(Label { block, symbol, mentioned_at });
        self.names.label_symbols.insert((function, block), symbol);
        Ok(symbol)
    }
}

fn extend(contents: &mut Contents, end: u64) -> Result<()> {
    if end > Symbol::MAX_INITIALIZED {
        return Err(Error::limit("past its first GiB, a variable may hold only zeros"));
    }
    contents.bytes.resize(contents.bytes.len().max(end as usize), 0);
    Ok(())
}

/// Zeros at the end are left out, so that a variable of zeros alone takes no room.
fn put(bytes: &[u8], offset: u64, into: &mut Contents) -> Result<()> {
    if let Some(last) = bytes.iter().rposition(|&byte| byte != 0) {
        extend(into, offset + last as u64 + 1)?;
        into.bytes[offset as usize..][..=last].copy_from_slice(&bytes[..=last]);
    }
    Ok(())
}
