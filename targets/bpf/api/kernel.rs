//! Reads a kernel's BTF, for the fields and functions that a program uses.
//!
//! A loader matches a program's types with the running kernel's by name. So of a struct only the way to the wanted
//! field is kept, and anonymous members on that way are left out.

use std::sync::Arc;

use super::types::{BtfType, Form, MAX_DEPTH, Member};
use crate::ir::hash::{Map, Set};
use crate::{Error, Result};

const LITTLE_ENDIAN_VERSION_1: u32 = 0x0001_eb9f;

const INT: u32 = 1;
const POINTER: u32 = 2;
const ARRAY: u32 = 3;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const ENUM: u32 = 6;
const FORWARD: u32 = 7;
/// The three qualifiers come between this and a function.
const TYPEDEF: u32 = 8;
const FUNCTION: u32 = 12;
const PROTOTYPE: u32 = 13;
const VARIABLE: u32 = 14;
const SECTION: u32 = 15;
const FLOAT: u32 = 16;
const DECLARATION_TAG: u32 = 17;
const TYPE_TAG: u32 = 18;
const ENUM64: u32 = 19;

/// The most parameters that a BPF call has.
const MAX_PARAMETERS: usize = 5;

/// The types of a kernel, from `/sys/kernel/btf/vmlinux` or a copy of it.
///
/// It need not be the kernel that the program will run on: the loader corrects each offset for that one.
#[derive(Clone)]
pub struct Kernel {
    words: Vec<u32>,
    strings: Vec<u8>,
    /// Where each type starts among the words. The first is type 1.
    starts: Vec<usize>,
    /// The structs and unions, and with `true` the functions.
    named: Map<(bool, Box<str>), u32>,
}

/// A field of a kernel struct, whose place the loader fills in.
#[derive(Clone, Debug)]
pub struct Field {
    /// The struct, with only the members on the way to the field.
    pub(super) root: BtfType,
    /// The numbers of those members, as a CO-RE relocation lists them.
    pub(super) access: String,
    /// Its offset counts from the start of the root.
    pub(super) member: Member,
}

impl Field {
    /// The field's type. What a pointer leads to has its name, but no members.
    pub fn ty(&self) -> &BtfType {
        &self.member.ty
    }
}

#[derive(Clone, Copy)]
struct Record<'a> {
    name: u32,
    kind: u32,
    flag: bool,
    size_or_type: u32,
    rest: &'a [u32],
}

fn malformed(what: &str) -> Error {
    Error::invalid(format!("the BTF is malformed: {what}"))
}

/// The record at the start of the words.
fn record(words: &[u32]) -> Option<Record<'_>> {
    let (&[name, info, size_or_type], rest) = words.split_first_chunk()?;
    let kind = info >> 24 & 31;
    let count = (info & 0xffff) as usize;
    let length = match kind {
        INT | VARIABLE | DECLARATION_TAG => 1,
        ARRAY => 3,
        STRUCT | UNION | SECTION | ENUM64 => 3 * count,
        ENUM | PROTOTYPE => 2 * count,
        POINTER | FORWARD..=FUNCTION | FLOAT | TYPE_TAG => 0,
        _ => return None,
    };
    Some(Record { name, kind, flag: info >> 31 != 0, size_or_type, rest: rest.get(..length)? })
}

impl Kernel {
    /// Reads little-endian BTF: the contents of such a file, or of a `.BTF` section.
    pub fn parse(bytes: &[u8]) -> Result<Kernel> {
        let words = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect::<Vec<_>>();
        let header = words(bytes.get(..24).unwrap_or_default());
        let [LITTLE_ENDIAN_VERSION_1, header_size, types_at, types_size, strings_at, strings_size] = header[..] else {
            return Err(Error::invalid("this is not little-endian BTF of version 1"));
        };
        let part = |at: u32, size: u32| {
            let part = bytes.get(header_size as usize..).and_then(|body| body.get(at as usize..)?.get(..size as usize));
            part.ok_or_else(|| malformed("it ends early"))
        };
        let words = words(part(types_at, types_size)?);
        let strings = part(strings_at, strings_size)?.to_vec();
        let mut kernel = Kernel { words, strings, starts: Vec::new(), named: Map::default() };
        let mut at = 0;
        while at < kernel.words.len() {
            let record =
                record(&kernel.words[at..]).ok_or_else(|| malformed("a type is cut short, or of no known kind"))?;
            kernel.starts.push(at);
            if matches!(record.kind, STRUCT | UNION | FUNCTION) {
                let key = (record.kind == FUNCTION, kernel.name(record.name)?.into());
                kernel.named.entry(key).or_insert(kernel.starts.len() as u32);
            }
            at += 3 + record.rest.len();
        }
        Ok(kernel)
    }

    fn name(&self, offset: u32) -> Result<&str> {
        let name = self.strings.get(offset as usize..).and_then(|rest| std::ffi::CStr::from_bytes_until_nul(rest).ok());
        name.and_then(|name| name.to_str().ok()).ok_or_else(|| malformed("a name is not among its strings"))
    }

    /// The type behind any typedefs and qualifiers; `None` for `void`.
    fn bare(&self, mut id: u32) -> Result<Option<Record<'_>>> {
        for _ in 0..MAX_DEPTH {
            let Some(index) = id.checked_sub(1) else { return Ok(None) };
            let found = self.starts.get(index as usize).and_then(|&start| record(&self.words[start..]));
            match found.ok_or_else(|| malformed("it refers to a type that it lacks"))? {
                Record { kind: TYPEDEF..=FUNCTION | TYPE_TAG, size_or_type, .. } => id = size_or_type,
                record => return Ok(Some(record)),
            }
        }
        Err(malformed("typedefs go round in a circle"))
    }

    /// The type, with no members in its structs. `budget` counts down the parts that it may still have.
    fn outline(&self, id: u32, budget: &mut u32) -> Result<BtfType> {
        *budget = budget.checked_sub(1).ok_or_else(|| Error::limit("the kernel's type has too many parts"))?;
        let Some(record) = self.bare(id)? else { return Ok(BtfType::VOID) };
        let name = self.name(record.name)?.into();
        let size = record.size_or_type;
        let is_scalar = size.is_power_of_two() && size <= 16;
        match (record.kind, record.rest) {
            (INT, &[encoding]) if is_scalar => Ok(BtfType::integer(size, encoding >> 24 & 1 != 0)),
            (ENUM | ENUM64, _) if is_scalar => Ok(BtfType::leaf(Form::Enumeration { name, signed: record.flag }, size)),
            (POINTER, _) => BtfType::pointer(&self.outline(size, budget)?),
            (ARRAY, &[element, _, length]) => BtfType::array(&self.outline(element, budget)?, length),
            (STRUCT | UNION | FORWARD, _) => {
                let is_union = record.kind == UNION || record.kind == FORWARD && record.flag;
                BtfType::node(Form::Composite { name, is_union, members: Arc::new([]) }, size.into(), 1)
            }
            (PROTOTYPE, params) => {
                let params =
                    params.chunks(2).map(|param| self.outline(param[1], budget)).collect::<Result<Vec<_>>>()?;
                BtfType::function(&params, &self.outline(size, budget)?)
            }
            _ => Err(Error::unsupported(format!("a BPF program cannot use the kernel's type `{name}`"))),
        }
    }

    /// Finds a member, also within anonymous ones. Gives its type's number too.
    fn member(&self, composite: u32, wanted: &str) -> Result<Option<(u32, Member)>> {
        let mut work = vec![(composite, 0u32)];
        let mut seen = Set::default();
        while let Some((id, start)) = work.pop() {
            let record = self.bare(id)?.filter(|record| matches!(record.kind, STRUCT | UNION) && seen.insert(id));
            let Some(record) = record else { continue };
            for &[name, id, place] in record.rest.as_chunks().0 {
                let (bits, offset) = if record.flag { (place >> 24, place & 0xff_ffff) } else { (0, place) };
                let bit_offset = start.saturating_add(offset);
                match self.name(name)? {
                    "" => work.push((id, bit_offset)),
                    name if name == wanted => {
                        let ty = self.outline(id, &mut { 4 * MAX_DEPTH })?;
                        return Ok(Some((id, Member { name: name.to_owned(), ty, bit_offset, bits })));
                    }
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    /// A field of the struct or union with this name. The path may lead into nested structs, as in `"se.vruntime"`,
    /// but not through a pointer.
    pub fn field(&self, composite: &str, path: &str) -> Result<Field> {
        let missing = || Error::invalid(format!("the kernel has no field `{path}` in a struct `{composite}`"));
        let mut id = *self.named.get(&(false, composite.into())).ok_or_else(missing)?;
        let mut steps = Vec::new();
        for name in path.split('.') {
            let (inner, member) = self.member(id, name)?.ok_or_else(missing)?;
            steps.push((self.outline(id, &mut 1)?, member));
            id = inner;
        }
        let (_, last) = steps.last().ok_or_else(missing)?;
        let bit_offset = steps.iter().fold(0u32, |sum, (_, member)| sum.saturating_add(member.bit_offset));
        let member = Member { bit_offset, ..last.clone() };
        let mut depth = steps.len();
        let enclose = |ty: BtfType, (outer, member): (BtfType, Member)| {
            let Form::Composite { name, is_union, .. } = outer.form.clone() else { return Err(missing()) };
            let mut member = Member { ty, ..member };
            if is_union && member.bit_offset != 0 {
                // Every member of a union is at offset 0, so this one needs an anonymous struct round it after all.
                let inner = Form::Composite { name: "".into(), is_union: false, members: Arc::new([member]) };
                let ty = BtfType::node(inner, outer.size().into(), 1)?;
                member = Member { name: String::new(), ty, bit_offset: 0, bits: 0 };
                depth += 1;
            }
            BtfType::node(Form::Composite { name, is_union, members: Arc::new([member]) }, outer.size().into(), 1)
        };
        let root = steps.into_iter().rev().try_fold(member.ty.clone(), enclose)?;
        Ok(Field { root, access: vec!["0"; 1 + depth].join(":"), member })
    }

    /// The parameters and the result of a function, for [`Object::kernel_function`](super::Object::kernel_function).
    pub fn prototype(&self, function: &str) -> Result<(Vec<BtfType>, BtfType)> {
        let id = self.named.get(&(true, function.into()));
        let id = id.ok_or_else(|| Error::invalid(format!("the kernel has no function `{function}`")))?;
        match self.outline(*id, &mut { 4 * MAX_DEPTH })?.form {
            Form::Function(types) if types.len() <= 1 + MAX_PARAMETERS => Ok((types[1..].to_vec(), types[0].clone())),
            _ => Err(Error::unsupported(format!("`{function}` is no function of at most {MAX_PARAMETERS} parameters"))),
        }
    }
}

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Kernel").field("types", &self.starts.len()).finish_non_exhaustive()
    }
}
