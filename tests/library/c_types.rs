//! Random C types, each as a `CType` and as C text.

use std::fmt::Write;

use chainsel::builder::{CRecord, CType};
use quickcheck::{Arbitrary, Gen};

/// The first `INTEGERS` can be bit-fields.
const SCALARS: [(&str, CType); 13] = [
    ("_Bool", CType::BOOL),
    ("signed char", CType::I8),
    ("unsigned char", CType::U8),
    ("short", CType::I16),
    ("unsigned short", CType::U16),
    ("int", CType::I32),
    ("long", CType::I64),
    ("void *", CType::POINTER),
    ("float", CType::FLOAT),
    ("double", CType::DOUBLE),
    ("long double", CType::LONG_DOUBLE),
    ("__int128", CType::I128),
    ("_Float128", CType::QUAD),
];
const INTEGERS: usize = 7;

/// The name, the lane and the number of lanes.
pub const VECTORS: [(&str, &str, u32); 6] = [
    ("float2", "float", 2),
    ("short4", "short", 4),
    ("float4", "float", 4),
    ("long2", "long", 2),
    ("double4", "double", 4),
    ("int8", "int", 8),
];

#[derive(Clone)]
pub enum Shape {
    Scalar(usize),
    Vector(usize),
    Record { union: bool, fields: Vec<Field>, layout: Layout },
}

#[derive(Clone)]
pub enum Field {
    Plain(Shape),
    Array(Shape, u32),
    Aligned(Shape, u64),
    Bits { scalar: usize, width: u32, is_named: bool },
}

#[derive(Clone, Copy)]
pub enum Layout {
    Natural,
    Packed,
    Pragma(u64),
    Aligned(u64),
}

pub fn below(g: &mut Gen, end: usize) -> usize {
    usize::arbitrary(g) % end
}

impl Field {
    fn random(g: &mut Gen, depth: usize, may_be_unnamed: bool) -> Field {
        let shape = Shape::random(g, depth);
        match below(g, 12) {
            // GCC overlooks it when the later elements of an array are not aligned, and the ABI does not.
            0 | 1 if shape.is_natural() => Field::Array(shape, 1 + below(g, 3) as u32),
            2 => Field::Aligned(shape, 1 << below(g, 6)),
            3 | 4 => {
                let (scalar, is_named) = (below(g, INTEGERS), !may_be_unnamed || below(g, 3) > 0);
                let most = if scalar == 0 { 1 } else { 8 * SCALARS[scalar].1.size() as usize };
                let width = if is_named || bool::arbitrary(g) { 1 + below(g, most) } else { 0 };
                Field::Bits { scalar, width: width as u32, is_named }
            }
            _ => Field::Plain(shape),
        }
    }

    fn shape(&self) -> Option<&Shape> {
        match self {
            Field::Plain(shape) | Field::Array(shape, _) | Field::Aligned(shape, _) => Some(shape),
            Field::Bits { .. } => None,
        }
    }

    fn add_to(&self, record: CRecord) -> CRecord {
        match self {
            Field::Plain(shape) => record.field(&shape.ctype()),
            Field::Array(shape, length) => record.field(&CType::array(&shape.ctype(), *length).unwrap()),
            Field::Aligned(shape, align) => record.aligned_field(&shape.ctype(), *align),
            Field::Bits { scalar, width, is_named: true } => record.bit_field(&SCALARS[*scalar].1, *width),
            Field::Bits { scalar, width, .. } => record.unnamed_bit_field(&SCALARS[*scalar].1, *width),
        }
    }

    /// `ty` is the name of the shape's type.
    fn spelling(&self, ty: &str, name: &str) -> String {
        match self {
            Field::Plain(_) => format!("{ty} {name}; "),
            Field::Array(_, length) => format!("{ty} {name}[{length}]; "),
            Field::Aligned(_, align) => format!("{ty} {name} __attribute__((aligned({align}))); "),
            Field::Bits { scalar, width, is_named } => {
                format!("{} {} : {width}; ", SCALARS[*scalar].0, if *is_named { name } else { "" })
            }
        }
    }
}

impl Shape {
    /// Replaces what AArch64 lays out in another way: the x87's float, wide vectors, and bit-fields without a name.
    pub fn fit_aarch64(&mut self) {
        match self {
            Shape::Scalar(scalar @ 10) => *scalar = 12,
            Shape::Scalar(_) => {}
            Shape::Vector(vector) => *vector %= 4,
            Shape::Record { fields, .. } => {
                fields.retain(|field| !matches!(field, Field::Bits { is_named: false, .. }));
                for field in fields {
                    if let Field::Plain(shape) | Field::Array(shape, _) | Field::Aligned(shape, _) = field {
                        shape.fit_aarch64();
                    }
                }
            }
        }
    }

    /// Small types are common, since only those go in registers.
    pub fn random(g: &mut Gen, depth: usize) -> Shape {
        if depth == 0 || below(g, 5) < 4 - depth {
            return match below(g, 8) {
                0 => Shape::Vector(below(g, VECTORS.len())),
                _ => Shape::Scalar(*g.choose(&[0, 1, 1, 2, 3, 4, 5, 5, 6, 7, 8, 8, 8, 8, 9, 9, 9, 10, 11]).unwrap()),
            };
        }
        let layout = match below(g, 10) {
            0 => Layout::Packed,
            1 => Layout::Pragma(1 << below(g, 4)),
            2 => Layout::Aligned(1 << below(g, 7)),
            _ => Layout::Natural,
        };
        let union = below(g, 4) == 0;
        let fields = (0..=below(g, 3)).map(|index| Field::random(g, depth - 1, index > 0 && !union)).collect();
        Shape::Record { union, fields, layout }
    }

    fn is_natural(&self) -> bool {
        let Shape::Record { fields, layout, .. } = self else { return true };
        matches!(layout, Layout::Natural) && fields.iter().filter_map(Field::shape).all(Shape::is_natural)
    }

    pub fn ctype(&self) -> CType {
        match self {
            Shape::Scalar(index) => SCALARS[*index].1.clone(),
            Shape::Vector(index) => {
                let (_, lane, lanes) = VECTORS[*index];
                CType::vector(&SCALARS.iter().find(|(name, _)| *name == lane).unwrap().1, lanes).unwrap()
            }
            Shape::Record { union, fields, layout } => {
                let record = if *union { CRecord::union() } else { CRecord::structure() };
                let record = match *layout {
                    Layout::Natural => record,
                    Layout::Packed => record.packed(),
                    Layout::Pragma(most) => record.pack(most),
                    Layout::Aligned(align) => record.align(align),
                };
                fields.iter().fold(record, |record, field| field.add_to(record)).finish().unwrap()
            }
        }
    }

    /// C that gives the type a name, and holds its layout against ours.
    pub fn definition(&self, name: &str) -> String {
        let ty = self.ctype();
        let mut agrees = format!("sizeof({name}) == {} && __alignof__({name}) == {}", ty.size(), ty.align());
        let text = match self {
            Shape::Scalar(index) => format!("typedef {} {name};", SCALARS[*index].0),
            Shape::Vector(index) => format!("typedef {} {name};", VECTORS[*index].0),
            Shape::Record { union, fields, layout } => {
                let (mut before, mut body) = (String::new(), String::new());
                for (index, field) in fields.iter().enumerate() {
                    let inner = format!("{name}_{index}");
                    if let Some(shape) = field.shape() {
                        before += &shape.definition(&inner);
                        let offset = ty.offset(index).unwrap();
                        write!(agrees, " && __builtin_offsetof({name}, f{index}) == {offset}").unwrap();
                    }
                    body += &field.spelling(&inner, &format!("f{index}"));
                }
                let (pragma, attribute) = match layout {
                    Layout::Natural => Default::default(),
                    Layout::Packed => (String::new(), "packed".to_owned()),
                    Layout::Pragma(most) => (most.to_string(), String::new()),
                    Layout::Aligned(align) => (String::new(), format!("aligned({align})")),
                };
                let keyword = if *union { "union" } else { "struct" };
                format!(
                    "{before}\n#pragma pack({pragma})\ntypedef {keyword} __attribute__(({attribute})) {{ {body}}} {name};"
                )
            }
        };
        format!("{text}\n#pragma pack()\n_Static_assert({agrees});\n")
    }

    pub fn scalar(&self) -> Option<&'static str> {
        if let Shape::Scalar(index) = self { Some(SCALARS[*index].0) } else { None }
    }

    /// The path and type of each scalar that holds a value, and the width of a bit-field. In a union, they are those of
    /// the last member.
    fn leaves(&self, path: &str) -> Vec<(String, &'static str, Option<u32>)> {
        let (union, fields) = match self {
            Shape::Scalar(index) => return vec![(path.to_owned(), SCALARS[*index].0, None)],
            Shape::Vector(index) => {
                let (_, lane, lanes) = VECTORS[*index];
                return (0..lanes).map(|index| (format!("{path}[{index}]"), lane, None)).collect();
            }
            Shape::Record { union, fields, .. } => (*union, fields),
        };
        let chosen = fields.iter().enumerate().skip(if union { fields.len() - 1 } else { 0 });
        let leaves = |(index, field): (usize, &Field)| match field {
            Field::Plain(shape) | Field::Aligned(shape, _) => shape.leaves(&format!("{path}.f{index}")),
            Field::Array(shape, length) => {
                (0..*length).flat_map(|element| shape.leaves(&format!("{path}.f{index}[{element}]"))).collect()
            }
            Field::Bits { scalar, width, is_named } => {
                Vec::from_iter(is_named.then(|| (format!("{path}.f{index}"), SCALARS[*scalar].0, Some(*width))))
            }
        };
        chosen.flat_map(leaves).collect()
    }

    /// C statements that give the variable a value that depends on `seed`, and ones that check it.
    pub fn statements(&self, variable: &str, seed: usize) -> [String; 2] {
        let (mut set, mut check) = (String::new(), String::new());
        for (index, (path, ty, width)) in self.leaves(variable).into_iter().enumerate() {
            let number = (seed as u64 * 100 + index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64;
            // A signed bit-field holds this too.
            let number = width.map_or(number, |width| number & !(-1 << (width - 1)));
            let value =
                format!("({ty})({number}L{})", if ty == "__int128" { " * (__int128)0x123456789abcdef" } else { "" });
            write!(set, "{path} = {value}; ").unwrap();
            write!(check, "CHECK({path} == {value}); ").unwrap();
        }
        [set, check]
    }
}
