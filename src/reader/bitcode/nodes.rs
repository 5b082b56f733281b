//! The nodes of debug information: a table of the fields in each kind's record, and how each field is spelled.
//!
//! A record's first number says whether the node is distinct, and has room for a few flags. Later versions of LLVM
//! add fields at the end. As in LLVM's text, most fields are left out if they are 0 or null.

use gimli::{DwAte, DwCc, DwLang, DwOp, DwTag};

use super::metadata::{Entry, Md, MdOrNull};
use super::stream::Fields;
use super::text::{List, Piece, Quoted, Wide, put, when};
use super::{Decoder, damaged, unknown};
use crate::Result;
use Form::*;

#[derive(Clone, Copy)]
enum Form {
    Unused,
    Number,
    /// A number that is written even if it is 0.
    Always,
    Signed,
    /// One more than the number, or 0 for none.
    Successor,
    /// A number that is all ones for none.
    UnlessOnes,
    Flag,
    /// A flag that is written either way.
    Truth,
    /// A flag that is written only if it is off.
    UsuallyOn,
    /// This bit of the record's first number.
    Bit(u8),
    Text,
    Node,
    /// A node that is written even if it is null.
    NodeOrNull,
    /// A node that cannot be null, so that 0 is the first entry.
    Required,
    /// A node, or a constant that is written as a bare number.
    Bound,
    /// A number; or like `Bound`, if this bit of the record's first number is set.
    Size(u8),
    Tag,
    Encoding,
    Language,
    Convention,
    /// A name from this list, unless it is empty there.
    Choice(&'static [&'static str]),
    TypeFlags,
    SubprogramFlags,
}

type Layout = (&'static str, &'static [(&'static str, Form)]);

const MACRO_KINDS: Form = Choice(&["", "DW_MACINFO_define", "DW_MACINFO_undef", "DW_MACINFO_start_file"]);

#[rustfmt::skip]
fn layout(code: u64) -> Option<Layout> {
    const BOUNDS: &[(&str, Form)] = &[("count", Bound), ("lowerBound", Bound), ("upperBound", Bound), ("stride", Bound)];
    Some(match code {
        7 => ("DILocation", &[
            ("line", Always), ("column", Number), ("scope", Required), ("inlinedAt", Node), ("isImplicitCode", Flag),
            ("atomGroup", Number), ("atomRank", Number),
        ]),
        13 => ("DISubrange", BOUNDS),
        15 => ("DIBasicType", &[
            ("tag", Tag), ("name", Text), ("size", Size(1)), ("align", Number), ("encoding", Encoding), ("flags", TypeFlags),
            ("num_extra_inhabitants", Number), ("dataSize", Number),
        ]),
        16 => ("DIFile", &[
            ("filename", Text), ("directory", Text), ("checksumkind", Choice(&["", "CSK_MD5", "CSK_SHA1", "CSK_SHA256"])),
            ("checksum", Text), ("source", Text),
        ]),
        17 => ("DIDerivedType", &[
            ("tag", Tag), ("name", Text), ("file", Node), ("line", Number), ("scope", Node), ("baseType", NodeOrNull),
            ("size", Size(1)), ("align", Number), ("offset", Size(1)), ("flags", TypeFlags), ("extraData", Node),
            ("dwarfAddressSpace", Successor), ("annotations", Node),
        ]),
        18 => ("DICompositeType", &[
            ("tag", Tag), ("name", Text), ("file", Node), ("line", Number), ("scope", Node), ("baseType", Node),
            ("size", Size(2)), ("align", Number), ("offset", Size(2)), ("flags", TypeFlags), ("elements", Node),
            ("runtimeLang", Language), ("vtableHolder", Node), ("templateParams", Node), ("identifier", Text),
            ("discriminator", Node), ("dataLocation", Node), ("associated", Node), ("allocated", Node), ("rank", Bound),
            ("annotations", Node), ("num_extra_inhabitants", Number), ("specification", Node), ("enumKind", UnlessOnes),
            ("bitStride", Bound),
        ]),
        19 => ("DISubroutineType", &[("flags", TypeFlags), ("types", NodeOrNull), ("cc", Convention)]),
        20 => ("DICompileUnit", &[
            ("language", Language), ("file", Node), ("producer", Text), ("isOptimized", Truth), ("flags", Text),
            ("runtimeVersion", Always), ("splitDebugFilename", Text),
            ("emissionKind", Choice(&["NoDebug", "FullDebug", "LineTablesOnly", "DebugDirectivesOnly"])), ("enums", Node),
            ("retainedTypes", Node), ("", Unused), ("globals", Node), ("imports", Node), ("dwoId", Number), ("macros", Node),
            ("splitDebugInlining", UsuallyOn), ("debugInfoForProfiling", Flag),
            ("nameTableKind", Choice(&["", "GNU", "None", "Apple"])), ("rangesBaseAddress", Flag), ("sysroot", Text),
            ("sdk", Text), ("sourceLanguageVersion", Number),
        ]),
        21 => ("DISubprogram", &[
            ("scope", NodeOrNull), ("name", Text), ("linkageName", Text), ("file", Node), ("line", Number), ("type", Node),
            ("scopeLine", Number), ("containingType", Node), ("spFlags", SubprogramFlags), ("virtualIndex", Number),
            ("flags", TypeFlags), ("unit", Node), ("templateParams", Node), ("declaration", Node), ("retainedNodes", Node),
            ("thisAdjustment", Signed), ("thrownTypes", Node), ("annotations", Node), ("targetFuncName", Text),
            ("keyInstructions", Flag),
        ]),
        22 => ("DILexicalBlock", &[("scope", Node), ("file", Node), ("line", Number), ("column", Number)]),
        23 => ("DILexicalBlockFile", &[("scope", Node), ("file", Node), ("discriminator", Always)]),
        24 => ("DINamespace", &[("scope", NodeOrNull), ("name", Text), ("exportSymbols", Bit(1))]),
        25 => ("DITemplateTypeParameter", &[("name", Text), ("type", NodeOrNull), ("defaulted", Flag)]),
        26 => ("DITemplateValueParameter", &[
            ("tag", Tag), ("name", Text), ("type", Node), ("defaulted", Flag), ("value", NodeOrNull),
        ]),
        27 => ("DIGlobalVariable", &[
            ("scope", NodeOrNull), ("name", Text), ("linkageName", Text), ("file", Node), ("line", Number), ("type", Node),
            ("isLocal", Truth), ("isDefinition", Truth), ("declaration", Node), ("templateParams", Node), ("align", Number),
            ("annotations", Node),
        ]),
        28 => ("DILocalVariable", &[
            ("scope", Node), ("name", Text), ("file", Node), ("line", Number), ("type", Node), ("arg", Number),
            ("flags", TypeFlags), ("align", Number), ("annotations", Node),
        ]),
        30 => ("DIObjCProperty", &[
            ("name", Text), ("file", Node), ("line", Number), ("getter", Text), ("setter", Text), ("attributes", Number),
            ("type", Node),
        ]),
        31 => ("DIImportedEntity", &[
            ("tag", Tag), ("scope", NodeOrNull), ("entity", Node), ("line", Number), ("name", Text), ("file", Node),
            ("elements", Node),
        ]),
        32 => ("DIModule", &[
            ("file", Node), ("scope", NodeOrNull), ("name", Text), ("configMacros", Text), ("includePath", Text),
            ("apinotes", Text), ("line", Number), ("isDecl", Flag),
        ]),
        33 => ("DIMacro", &[("type", MACRO_KINDS), ("line", Number), ("name", Text), ("value", Text)]),
        34 => ("DIMacroFile", &[("", Unused), ("line", Number), ("file", NodeOrNull), ("nodes", Node)]),
        37 => ("DIGlobalVariableExpression", &[("var", Node), ("expr", Node)]),
        40 => ("DILabel", &[
            ("scope", Node), ("name", Text), ("file", Node), ("line", Always), ("column", Number), ("isArtificial", Bit(1)),
            ("coroSuspendIdx", UnlessOnes),
        ]),
        41 => ("DIStringType", &[
            ("tag", Tag), ("name", Text), ("stringLength", Node), ("stringLengthExpression", Node),
            ("stringLocationExpression", Node), ("size", Size(1)), ("align", Number), ("encoding", Encoding),
        ]),
        44 => ("DICommonBlock", &[
            ("scope", NodeOrNull), ("declaration", NodeOrNull), ("name", Text), ("file", Node), ("line", Number),
        ]),
        45 => ("DIGenericSubrange", BOUNDS),
        47 => ("DIAssignID", &[]),
        48 => ("DISubrangeType", &[
            ("name", Text), ("file", Node), ("line", Number), ("scope", Node), ("size", Size(1)), ("align", Number),
            ("flags", TypeFlags), ("baseType", Node), ("lowerBound", Bound), ("upperBound", Bound), ("stride", Bound),
            ("bias", Bound),
        ]),
        FIXED_POINT => ("DIFixedPointType", &[
            ("tag", Tag), ("name", Text), ("size", Size(1)), ("align", Number), ("encoding", Encoding), ("flags", TypeFlags),
            ("kind", Choice(&["Binary", "Decimal", "Rational"])), ("factor", Signed),
        ]),
        GENERIC => ("GenericDINode", &[("tag", Tag), ("", Unused), ("header", Text)]),
        ENUMERATOR => ("DIEnumerator", &[("", Unused), ("name", Text), ("isUnsigned", Bit(1))]),
        _ => return None,
    })
}

/// The kinds that end in a list.
const GENERIC: u64 = 12;
const ENUMERATOR: u64 = 14;
const FIXED_POINT: u64 = 49;

/// The flags of types by their bits. `TYPE_FLAG_GROUPS` has those that take two.
#[rustfmt::skip]
const TYPE_FLAGS: [&str; 30] = [
    "", "", "FwdDecl", "AppleBlock", "ReservedBit4", "Virtual", "Artificial", "Explicit", "Prototyped", "ObjcClassComplete",
    "ObjectPointer", "Vector", "StaticMember", "LValueReference", "RValueReference", "ExportSymbols", "", "",
    "IntroducedVirtual", "BitField", "NoReturn", "", "TypePassByValue", "TypePassByReference", "EnumClass", "Thunk",
    "NonTrivial", "BigEndian", "LittleEndian", "AllCallsDescribed",
];
const TYPE_FLAG_GROUPS: [(u32, [&str; 4]); 2] = [
    (0, ["", "Private", "Protected", "Public"]),
    (16, ["", "SingleInheritance", "MultipleInheritance", "VirtualInheritance"]),
];
#[rustfmt::skip]
const SUBPROGRAM_FLAGS: [&str; 12] = [
    "Virtual", "PureVirtual", "LocalToUnit", "Definition", "Optimized", "Pure", "Elemental", "Recursive", "MainSubprogram",
    "Deleted", "", "ObjCDirect",
];

fn set_bits(bits: u64, names: &'static [&str]) -> impl Iterator<Item = &'static str> {
    names.iter().enumerate().map(move |(bit, name)| when(bits >> bit & 1 == 1, name))
}

/// `A | B`, or 0.
struct Union<I>(&'static str, I);

impl<I: Iterator<Item = &'static str>> Piece for Union<I> {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        let start = out.len();
        for name in self.1.filter(|name| !name.is_empty()) {
            put!(decoder, out, when(out.len() > start, " | "), self.0, name);
        }
        when(out.len() == start, "0").put(decoder, out)
    }
}

/// A constant of DWARF's, by name if it has one.
struct Constant(Option<&'static str>, u64);

impl Piece for Constant {
    fn put(self, decoder: &Decoder, out: &mut String) -> Result<()> {
        match self.0 {
            Some(name) => name.put(decoder, out),
            None => self.1.put(decoder, out),
        }
    }
}

fn encoding(number: u64) -> Constant {
    Constant(number.try_into().ok().and_then(|code| DwAte(code).static_string()), number)
}

impl Decoder<'_> {
    pub(super) fn debug_node(&self, code: u64, mut fields: Fields, out: &mut String) -> Result<()> {
        let (kind, forms) = layout(code).ok_or_else(|| unknown("metadata", code))?;
        let whole = fields.0;
        let head = fields.take()?;
        put!(self, out, when(head & 1 == 1, "distinct "), "!", kind, "(");
        let start = out.len();
        for &(mut name, mut form) in forms {
            let mut number = match form {
                Bit(bit) => head >> bit & 1,
                _ if fields.is_empty() => continue,
                _ => fields.take()?,
            };
            match (kind, name, form) {
                // These tags are the default.
                ("DIBasicType", "tag", _) if number == 0x24 => continue,
                ("DITemplateValueParameter", "tag", _) if number == 0x30 => continue,
                ("DIFile", "filename" | "directory", _) if number == 0 => form = NodeOrNull,
                ("DISubprogram", "virtualIndex", _) if whole[9] & 3 != 0 => form = Always,
                (_, _, Language) if number >> 63 == 1 => {
                    (name, form, number) = ("sourceLanguageName", Always, number << 1 >> 1)
                }
                (_, _, Size(bit)) if head >> bit & 1 == 0 => form = Number,
                _ => {}
            }
            if self.is_written(form, number)? {
                put!(self, out, when(out.len() > start, ", "), name, ": ");
                match (kind, form) {
                    ("DIFile", NodeOrNull) => put!(self, out, "\"\""),
                    _ => self.debug_field(form, number, out)?,
                }
            }
        }
        match code {
            ENUMERATOR => {
                let bits = Fields(&whole[1..]).take()?;
                put!(
                    self,
                    out,
                    when(out.len() > start, ", "),
                    "value: ",
                    Wide { words: fields.0, bits, is_signed: head & 2 == 0 }
                );
            }
            GENERIC => put!(self, out, ", operands: {", List(fields.0.iter().copied().map(MdOrNull)), "}"),
            FIXED_POINT if whole.get(7) == Some(&2) => {
                for name in [", numerator: ", ", denominator: "] {
                    let sizes = fields.take()?;
                    put!(
                        self,
                        out,
                        name,
                        Wide { words: fields.slice(sizes >> 32)?.0, bits: sizes & 0xffff_ffff, is_signed: true }
                    );
                }
            }
            _ => {}
        }
        ")".put(self, out)
    }

    /// The integer that a field refers to, if it is one.
    fn constant_in(&self, field: u64) -> Result<Option<i64>> {
        Ok(match self.entry(Md(field.wrapping_sub(1)))? {
            Entry::Value(value) => self.integer(value.1.0),
            _ => None,
        })
    }

    fn is_written(&self, form: Form, number: u64) -> Result<bool> {
        Ok(match form {
            Unused => false,
            Always | Truth | NodeOrNull | Required | SubprogramFlags => true,
            UsuallyOn => number == 0,
            UnlessOnes => number as u32 != u32::MAX,
            Size(_) => number != 0 && self.constant_in(number)? != Some(0),
            Choice(names) => names.get(number as usize) != Some(&""),
            _ => number != 0,
        })
    }

    fn debug_field(&self, form: Form, number: u64, out: &mut String) -> Result<()> {
        let named = |name: Option<Option<&'static str>>| Constant(name.flatten(), number);
        match form {
            Unused | Number | Always | UnlessOnes => put!(self, out, number),
            Signed => put!(self, out, number as i64),
            Successor => put!(self, out, number - 1),
            Flag | Truth | UsuallyOn | Bit(_) => put!(self, out, if number == 0 { "false" } else { "true" }),
            Text => match self.entry(Md(number - 1))? {
                Entry::String(text) => put!(self, out, Quoted(text)),
                _ => return Err(damaged("a name in the debug information is no string")),
            },
            Required => put!(self, out, Md(number)),
            Bound if let Some(bound) = self.constant_in(number)? => put!(self, out, bound),
            Size(_) if let Some(size) = self.constant_in(number)? => put!(self, out, size as u64),
            Node | NodeOrNull | Bound | Size(_) => put!(self, out, MdOrNull(number)),
            Tag => put!(self, out, named(number.try_into().ok().map(|code| DwTag(code).static_string()))),
            Encoding => put!(self, out, encoding(number)),
            Language => put!(self, out, named(number.try_into().ok().map(|code| DwLang(code).static_string()))),
            Convention => put!(self, out, named(number.try_into().ok().map(|code| DwCc(code).static_string()))),
            Choice(names) => put!(self, out, Constant(names.get(number as usize).copied(), number)),
            TypeFlags => {
                let groups = TYPE_FLAG_GROUPS.into_iter().map(|(shift, names)| names[(number >> shift & 3) as usize]);
                put!(self, out, Union("DIFlag", groups.chain(set_bits(number, &TYPE_FLAGS))));
            }
            SubprogramFlags => put!(self, out, Union("DISPFlag", set_bits(number, &SUBPROGRAM_FLAGS))),
        }
        Ok(())
    }

    pub(super) fn debug_expression(&self, mut fields: Fields) -> Result<String> {
        /// LLVM's own operations, from 0x1000 on, and how many operands each has.
        #[rustfmt::skip]
        const OWN: [(&str, u64); 8] = [
            ("fragment", 2), ("convert", 2), ("tag_offset", 1), ("entry_value", 1), ("implicit_pointer", 0), ("arg", 1),
            ("extract_bits_sext", 2), ("extract_bits_zext", 2),
        ];
        let mut text = "!DIExpression(".to_owned();
        let out = &mut text;
        fields.take()?;
        while !fields.is_empty() {
            let code = fields.take()?;
            let (prefix, name, count) = match u8::try_from(code).map(DwOp) {
                Ok(op) => ("", op.static_string(), operand_count(op)),
                Err(_) => OWN
                    .get(code.wrapping_sub(0x1000) as usize)
                    .map_or(("", None, 0), |&(name, count)| ("DW_OP_LLVM_", Some(name), count)),
            };
            put!(self, out, prefix, Constant(name, code));
            for index in 0..count {
                let operand = fields.take()?;
                let is_encoding = name == Some("convert") && index == 1;
                put!(self, out, ", ", if is_encoding { encoding(operand) } else { Constant(None, operand) });
            }
            put!(self, out, when(!fields.is_empty(), ", "));
        }
        Ok(text + ")")
    }
}

fn operand_count(op: DwOp) -> u64 {
    use gimli::*;
    let is_based = (DW_OP_breg0.0..=DW_OP_breg31.0).contains(&op.0);
    let has_one = [DW_OP_constu, DW_OP_consts, DW_OP_deref_size, DW_OP_plus_uconst, DW_OP_regx].contains(&op);
    if op == DW_OP_bregx { 2 } else { u64::from(is_based || has_one) }
}
