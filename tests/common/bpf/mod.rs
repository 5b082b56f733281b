//! Links a BPF object and runs its functions.
//!
//! rbpf is the independent reading, but it lacks v4, atomics and big-endian code, and zero-extends the number in a
//! 64-bit unsigned comparison. So an emulator of our own runs everything, and rbpf must agree wherever it applies.

mod emulator;

use std::collections::HashMap;

use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind, elf};

/// Section `n` is loaded at `n` times this.
const SECTION_SPACING: u64 = 1 << 32;

#[derive(Clone, Copy, Debug)]
struct Instruction {
    opcode: u8,
    destination: usize,
    source: usize,
    offset: i16,
    number: i32,
}

pub struct Image {
    big_endian: bool,
    code: Vec<Instruction>,
    functions: HashMap<String, usize>,
    /// Each block of memory with its address.
    regions: Vec<(u64, Vec<u8>)>,
    has_data: bool,
}

impl Image {
    pub fn link(object: &[u8]) -> Result<Image, String> {
        let file = object::File::parse(object).map_err(|error| error.to_string())?;
        let big_endian = !file.is_little_endian();
        let mut image =
            Image { big_endian, code: Vec::new(), functions: HashMap::new(), regions: Vec::new(), has_data: false };
        let mut code_starts = HashMap::new();
        let loaded = || file.sections().filter(|it| !matches!(it.kind(), SectionKind::Metadata | SectionKind::Other));
        for section in loaded() {
            let mut bytes = section.data().map_err(|error| error.to_string())?.to_vec();
            if section.kind() == SectionKind::Text {
                code_starts.insert(section.index(), image.code.len());
                image.code.extend(bytes.chunks_exact(8).map(|bytes| Instruction::decode(bytes, big_endian)));
            } else {
                bytes.resize(section.size() as usize, 0);
                image.regions.push((section.index().0 as u64 * SECTION_SPACING, bytes));
            }
        }
        let place_in_code =
            |symbol: &object::Symbol| Some(code_starts.get(&symbol.section_index()?)? + symbol.address() as usize / 8);
        image.functions = file.symbols().filter_map(|it| Some((it.name().ok()?.into(), place_in_code(&it)?))).collect();
        for (section, (offset, relocation)) in loaded().flat_map(|it| it.relocations().map(move |r| (it.index(), r))) {
            let (RelocationTarget::Symbol(symbol), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                return Err(format!("cannot apply {relocation:?}"));
            };
            let symbol = file.symbol_by_index(symbol).map_err(|error| error.to_string())?;
            let home = symbol.section_index().ok_or_else(|| format!("{:?} is undefined", symbol.name()))?;
            let address = home.0 as u64 * SECTION_SPACING + symbol.address();
            match (code_starts.get(&section).map(|start| start + offset as usize / 8), place_in_code(&symbol)) {
                (Some(at), Some(callee)) if r_type == elf::R_BPF_64_32 => {
                    image.code[at].number += callee as i32 - at as i32;
                }
                (Some(at), _) if r_type == elf::R_BPF_64_64 => {
                    let address = address.wrapping_add_signed(image.code[at].number.into());
                    (image.code[at].number, image.code[at + 1].number) = (address as i32, (address >> 32) as i32);
                    image.has_data = true;
                }
                _ => {
                    let field = section.0 as u64 * SECTION_SPACING + offset;
                    let addend = image.load(field, 8)?;
                    image.store(field, 8, address.wrapping_add(addend))?;
                }
            }
        }
        Ok(image)
    }

    /// Calls a function with the address of `memory`, and gives what it leaves there.
    pub fn call(&mut self, name: &str, memory: &[u8]) -> Result<Vec<u8>, String> {
        let &start = self.functions.get(name).ok_or_else(|| format!("the object has no `{name}`"))?;
        let address = SECTION_SPACING << 14;
        self.regions.push((address, memory.to_vec()));
        self.run(start, [0, address, 0, 0, 0, 0], 0, &mut 0)?;
        let (_, result) = self.regions.pop().expect("it was pushed above");
        if !self.big_endian && !self.has_data && self.code.iter().all(Instruction::suits_rbpf) {
            let second_opinion = self.run_in_rbpf(start, memory.to_vec()).map_err(|error| format!("rbpf: {error}"))?;
            if second_opinion != result {
                return Err(format!("rbpf leaves {second_opinion:02x?}, and the emulator {result:02x?}"));
            }
        }
        Ok(result)
    }

    fn run_in_rbpf(&self, start: usize, mut memory: Vec<u8>) -> std::io::Result<Vec<u8>> {
        let jump = Instruction { opcode: 0x05, destination: 0, source: 0, offset: start as i16, number: 0 };
        let program: Vec<u8> = [jump].iter().chain(&self.code).flat_map(Instruction::for_rbpf).collect();
        let mut machine = rbpf::EbpfVmRaw::new(None)?;
        // Its verifier wants the last instruction to be an exit, which the kernel's does not.
        machine.set_verifier(|_| Ok(()))?;
        machine.set_program(&program)?;
        machine.execute_program(&mut memory)?;
        Ok(memory)
    }
}

impl Instruction {
    fn decode(bytes: &[u8], big_endian: bool) -> Instruction {
        let (low, high) = (usize::from(bytes[1] & 15), usize::from(bytes[1] >> 4));
        let offset = i16::from_le_bytes([bytes[2], bytes[3]]);
        let number = i32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]);
        let opcode = bytes[0];
        if big_endian {
            let (offset, number) = (offset.swap_bytes(), number.swap_bytes());
            return Instruction { opcode, destination: high, source: low, offset, number };
        }
        Instruction { opcode, destination: low, source: high, offset, number }
    }

    /// rbpf's one stack of 512 bytes also rules out calls.
    fn suits_rbpf(&self) -> bool {
        match (self.opcode & 7, self.opcode >> 4) {
            (emulator::LOAD | emulator::STORE, mode) => mode >> 1 == 3,
            (emulator::ALU32 | emulator::ALU64, _) => self.offset == 0 && self.opcode != 0xd7,
            (emulator::JUMP32, code) => code != 0,
            (emulator::JUMP64, 1..=3 | 5 | 10 | 11) => self.number >= 0,
            (emulator::JUMP64, code) => code != 8,
            _ => true,
        }
    }

    fn for_rbpf(&self) -> Vec<u8> {
        let (dst, src) = (self.destination as u8, self.source as u8);
        rbpf::ebpf::Insn { opc: self.opcode, dst, src, off: self.offset, imm: self.number }.to_vec()
    }
}
