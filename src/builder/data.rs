//! Variables and their contents.

use super::constants::check_fit;
use super::memory::align_log2;
use crate::ir::{Address, Contents, Module, Symbol, SymbolId, SymbolKind, Type, sort_by_key};
use crate::{Error, Result};

/// The contents of a variable. They are writable and aligned to 16 bytes, unless stated otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Data {
    size: u64,
    align: u64,
    constant: bool,
    contents: Contents,
}

impl Data {
    /// These bytes, in the target's byte order.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Data {
        let contents = Contents { bytes: bytes.into(), ..Contents::default() };
        Data { size: contents.bytes.len() as u64, align: 16, constant: false, contents }
    }

    /// Zeros, which take no room in an object file.
    pub fn zeroed(size: u64) -> Data {
        Data { size, ..Data::new([]) }
    }

    /// A constant string and its closing NUL, aligned to 1. If the variable is private and its
    /// [address is insignificant](super::Declaration::unnamed_addr), the linker merges it with equal strings.
    pub fn c_string(text: &std::ffi::CStr) -> Data {
        let mut data = Data::new(text.to_bytes()).constant().align(1);
        data.size += 1;
        data.contents.c_string = true;
        data
    }

    /// Nothing writes to it.
    pub fn constant(self) -> Data {
        Data { constant: true, ..self }
    }

    /// Its address is a multiple of this power of two.
    pub fn align(self, align: u64) -> Data {
        Data { align, ..self }
    }

    /// The eight bytes at `offset` hold the address of a symbol, plus `addend`.
    pub fn address(self, offset: u64, symbol: SymbolId, addend: i64) -> Data {
        self.with(Address { offset, size: 8, symbol, minus: None, addend })
    }

    /// Like [`address`](Self::address), in four bytes. The code must be linked at a fixed, low address.
    pub fn address32(self, offset: u64, symbol: SymbolId, addend: i64) -> Data {
        self.with(Address { offset, size: 4, symbol, minus: None, addend })
    }

    /// The four bytes at `offset` hold the distance from one symbol to another, plus `addend`. The symbol `from` must
    /// be this variable, or another in its section.
    pub fn distance(self, offset: u64, from: SymbolId, to: SymbolId, addend: i64) -> Data {
        self.with(Address { offset, size: 4, symbol: to, minus: Some(from), addend })
    }

    /// Like [`distance`](Self::distance), in eight bytes.
    pub fn distance64(self, offset: u64, from: SymbolId, to: SymbolId, addend: i64) -> Data {
        self.with(Address { offset, size: 8, symbol: to, minus: Some(from), addend })
    }

    fn with(mut self, address: Address) -> Data {
        self.contents.addresses.push(address);
        self.contents.c_string = false;
        self
    }
}

impl Module {
    /// Declares a variable, or finds it again. Unless it is defined, it comes from outside the module.
    pub fn declare_data(&mut self, name: &str) -> Result<SymbolId> {
        let kind = SymbolKind::Variable { size: 0, constant: false, contents: None };
        let id = self.declare(name, kind, |known| matches!(known, SymbolKind::Variable { .. }))?;
        self.symbol_mut(id)?.align_log2.get_or_insert(0);
        Ok(id)
    }

    /// Defines a variable, and declares it if need be.
    pub fn define_data(&mut self, name: &str, data: Data) -> Result<SymbolId> {
        let Data { size, align, constant, mut contents } = data;
        let align_log2 = align_log2(align)?;
        let mut free_from = 0;
        sort_by_key(&mut contents.addresses, |address| address.offset);
        for address in &mut contents.addresses {
            address.symbol = self.index(address.symbol)?;
            address.minus = address.minus.map(|minus| self.index(minus)).transpose()?;
            check_fit(address.addend.into(), Type::int(8 * u32::from(address.size)))?;
            if address.offset < free_from || size.saturating_sub(address.offset) < address.size.into() {
                return Err(Error::invalid(format!(
                    "the address at offset {} overlaps another, or the end of `{name}`",
                    address.offset
                )));
            }
            free_from = address.offset + u64::from(address.size);
        }
        if size > Symbol::MAX_SIZE || free_from > Symbol::MAX_INITIALIZED {
            return Err(Error::limit("a variable may have at most 2^47 bytes, with addresses only in its first GiB"));
        }
        contents.bytes.resize(contents.bytes.len().max(free_from as usize), 0);
        contents
            .addresses
            .iter()
            .for_each(|address| contents.bytes[address.offset as usize..][..address.size.into()].fill(0));
        let id = self.declare_data(name)?;
        let symbol = self.symbol_mut(id)?;
        if symbol.has_contents() {
            return Err(Error::invalid(format!("`{name}` is already defined")));
        }
        symbol.kind = SymbolKind::Variable { size, constant, contents: Some(contents) };
        symbol.align_log2 = Some(align_log2);
        Ok(id)
    }
}
