//! Validates a module, and decodes all of it but the instructions.

use std::collections::BTreeSet;

use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, FuncType, FunctionBody, GlobalType, MemoryType,
    Operator, Parser, Payload, TableType, TypeRef, Validator, WasmFeatures,
};

use crate::Result;

/// In each list of functions, tables or globals, the imported ones come first.
#[derive(Default)]
pub struct Module {
    pub types: Vec<FuncType>,
    pub imports: Vec<Import>,
    /// The index of each one's type.
    pub functions: Vec<u32>,
    pub imported_functions: usize,
    /// The functions that can be called from outside the module, or through a reference.
    pub escaping: BTreeSet<u32>,
    pub tables: Vec<TableType>,
    /// An imported one has no first value.
    pub globals: Vec<(GlobalType, Option<Constant>)>,
    pub own_memory: Option<MemoryType>,
    pub exports: Vec<(String, ExternalKind, u32)>,
    pub start: Option<u32>,
    pub elements: Vec<Segment<Constant>>,
    pub data: Vec<Segment<u8>>,
}

pub struct Import {
    pub module: String,
    pub name: String,
    pub ty: TypeRef,
}

#[derive(Clone, Copy)]
pub enum Constant {
    Bits(u128),
    Global(u32),
    Function(u32),
}

pub struct Segment<T> {
    pub items: Vec<T>,
    /// For an active segment, the table or memory that it is copied into, and the offset.
    pub destination: Option<(u32, Constant)>,
}

impl Module {
    /// Also gives the bodies of the module's own functions.
    pub fn decode(bytes: &[u8]) -> Result<(Module, Vec<FunctionBody<'_>>)> {
        Validator::new_with_features(WasmFeatures::WASM2).validate_all(bytes)?;
        let mut module = Module::default();
        let mut bodies = Vec::new();
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::CodeSectionEntry(body) => bodies.push(body),
                payload => module.add_section(payload)?,
            }
        }
        Ok((module, bodies))
    }

    pub fn function_type(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize] as usize]
    }

    fn add_section(&mut self, payload: Payload) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                self.types = types.into_iter_err_on_gc_types().collect::<wasmparser::Result<_>>()?;
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let wasmparser::Import { module, name, ty } = import?;
                    match ty {
                        TypeRef::Func(ty) => self.functions.push(ty),
                        TypeRef::Table(ty) => self.tables.push(ty),
                        TypeRef::Global(ty) => self.globals.push((ty, None)),
                        _ => {}
                    }
                    self.imports.push(Import { module: module.into(), name: name.into(), ty });
                }
                self.imported_functions = self.functions.len();
            }
            Payload::FunctionSection(functions) => {
                for ty in functions {
                    self.functions.push(ty?);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    self.tables.push(table?.ty);
                }
            }
            Payload::MemorySection(memories) => self.own_memory = memories.into_iter().next().transpose()?,
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    let first_value = self.constant(&global.init_expr)?;
                    self.globals.push((global.ty, Some(first_value)));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    if export.kind == ExternalKind::Func {
                        self.escaping.insert(export.index);
                    }
                    self.exports.push((export.name.into(), export.kind, export.index));
                }
            }
            Payload::StartSection { func, .. } => {
                self.escaping.insert(func);
                self.start = Some(func);
            }
            Payload::ElementSection(elements) => {
                for element in elements {
                    self.add_elements(element?)?;
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let destination = match segment.kind {
                        DataKind::Active { offset_expr, .. } => Some((0, self.constant(&offset_expr)?)),
                        DataKind::Passive => None,
                    };
                    self.data.push(Segment { items: segment.data.to_vec(), destination });
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn add_elements(&mut self, element: wasmparser::Element) -> Result<()> {
        let mut items = Vec::new();
        match element.items {
            ElementItems::Functions(functions) => {
                for function in functions {
                    items.push(self.reference(function?));
                }
            }
            ElementItems::Expressions(_, expressions) => {
                for expression in expressions {
                    items.push(self.constant(&expression?)?);
                }
            }
        }
        let mut destination = None;
        match element.kind {
            ElementKind::Active { table_index, offset_expr } => {
                destination = Some((table_index.unwrap_or(0), self.constant(&offset_expr)?));
            }
            ElementKind::Passive => {}
            // It only allows `ref.func` to name its functions.
            ElementKind::Declared => items.clear(),
        }
        self.elements.push(Segment { items, destination });
        Ok(())
    }

    fn reference(&mut self, function: u32) -> Constant {
        self.escaping.insert(function);
        Constant::Function(function)
    }

    fn constant(&mut self, expression: &ConstExpr) -> Result<Constant> {
        Ok(match expression.get_operators_reader().read()? {
            Operator::I32Const { value } => Constant::Bits(value.cast_unsigned().into()),
            Operator::I64Const { value } => Constant::Bits(value.cast_unsigned().into()),
            Operator::F32Const { value } => Constant::Bits(value.bits().into()),
            Operator::F64Const { value } => Constant::Bits(value.bits().into()),
            Operator::V128Const { value } => Constant::Bits(value.i128().cast_unsigned()),
            Operator::RefNull { .. } => Constant::Bits(0),
            Operator::RefFunc { function_index } => self.reference(function_index),
            Operator::GlobalGet { global_index } => Constant::Global(global_index),
            other => return Err(format!("{other:?} is no constant").into()),
        })
    }
}
