//! The BTF of Rust's types, and of what the builder declares.

use aya_obj::btf::BtfKind;
use chainsel::bpf::{BtfType, Helper, Hook, Kernel, Machine, Map, MapKind, Object};
use chainsel::ir::Type;

use super::{options, parse};

fn rust_object() -> aya_obj::Object {
    aya_obj::Object::parse(&parse(include_str!("types.ll")).emit_object(&options("bpfel")).unwrap().contents).unwrap()
}

fn types(object: &aya_obj::Object) -> Kernel {
    Kernel::parse(&object.btf.as_ref().unwrap().to_bytes()).unwrap()
}

#[test]
fn an_enum_with_data_has_its_variants_and_its_discriminant() {
    let types = types(&rust_object());
    for path in ["Some.__0", "discriminant"] {
        assert_eq!(types.field("Option_3C_Port_3E_", path).unwrap().ty().size(), 4, "{path}");
    }
}

#[test]
fn a_mangled_variable_gets_a_name_that_the_kernel_takes() {
    assert!(rust_object().btf.unwrap().id_by_type_name_kind("_ZN5_24_LT_24_T4NONE", BtfKind::Var).is_ok());
}

#[test]
fn a_wrapped_map_is_defined_without_its_wrappers_and_markers() {
    let object = rust_object();
    let map = &object.maps["flows"];
    assert_eq!((map.map_type(), map.max_entries(), map.key_size(), map.value_size()), (1, 1, 4, 12));
    assert!(types(&object).field("Def", "key").is_ok());
    assert!(types(&object).field("Def", "marker").is_err());
}

#[test]
fn a_map_of_maps_and_the_kernels_options_are_described() {
    let mut object = Object::new(Machine::X86_64, "GPL").unwrap();
    let like = Map::array(&BtfType::U64, 4);
    let held = ["first", "second"].map(|name| object.map(name, &like).unwrap());
    let outer = object.map("outer", &Map::array_of_maps(&like, 2).holding(&held)).unwrap();
    let ticks = object.kernel_config("CONFIG_HZ", &BtfType::U32).unwrap();
    let absent = object.optional_kernel_config("CONFIG_ABSENT", &BtfType::U32).unwrap();
    let mut p = object.program("probe", Hook::Xdp).unwrap();
    let [ticks, absent] = [ticks, absent].map(|option| {
        let address = p.global(option);
        p.load(Type::I32, address)
    });
    let args = [p.address(outer), p.on_stack(absent)];
    p.helper(Helper::MAP_LOOKUP_ELEM, &args);
    p.ret(&[ticks]);
    p.finish().unwrap();

    let listing = object.clone().into_module().emit_assembly(&options("bpfel")).unwrap().contents;
    let listing = listing.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [".quad first .quad second", "= CONFIG_HZ ll", ".weak CONFIG_ABSENT"] {
        assert!(listing.contains(part), "{part} in {listing}");
    }
    let bytes = object.emit(&options("bpfel")).unwrap().contents;
    for name in ["\0.kconfig\0", "\0values\0", "\0outer_inner_definition\0"] {
        assert!(bytes.windows(name.len()).any(|text| text == name.as_bytes()), "{name}");
    }
}

#[test]
fn what_a_loader_would_refuse_is_refused_at_once() {
    let mut object = Object::new(Machine::X86_64, "GPL").unwrap();
    let like = Map::array(&BtfType::U64, 4);
    let map = object.map("inner", &like).unwrap();
    let function = object.subprogram("step", &[], &BtfType::I32).unwrap();
    for (definition, words) in [
        (Map::new(MapKind::HashOfMaps, 1), "needs an inner map"),
        (like.clone().holding(&[map]), "is no map of maps"),
        (Map::array_of_maps(&Map::array_of_maps(&like, 1), 1), "inner map that holds maps"),
        (Map::array_of_maps(&like, 1).holding(&[map, map]), "more maps than it has entries"),
        (Map::array_of_maps(&like, 1).holding(&[function]), "can hold only maps"),
        (Map::hash_of_maps(&BtfType::U64, &like, 1).holding(&[map]), "keys of 32 bits"),
    ] {
        let error = object.map("outer", &definition).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(object.kernel_config("HZ", &BtfType::U32).unwrap_err().to_string().contains("`CONFIG_`"));
    assert!(object.kernel_config("CONFIG_HZ", &BtfType::POINTER).unwrap_err().to_string().contains("an integer"));
}
