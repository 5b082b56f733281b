//! Turns a filter into an XDP program: each test is a few branches that end at a `yes` or a `no` block.

use chainsel::bpf::{Function, Hook, Machine, Object};
use chainsel::builder::Access;
use chainsel::ir::{Block, Type, Value};

use crate::Result;
use crate::filter::{Filter, Side, TCP, UDP};

pub const XDP_DROP: u32 = 1;
pub const XDP_PASS: u32 = 2;

const ETHER_TYPE: u32 = 12;
const IPV4: u32 = 0x0800;
/// The IP header, and its fields.
const IP: u32 = 14;
const FRAGMENT: u32 = IP + 6;
const PROTOCOL: u32 = IP + 9;
const ADDRESSES: u32 = IP + 12;

/// An object whose program drops the packets that match.
pub fn object(filter: &Filter) -> Result<Object> {
    let mut object = Object::new(Machine::X86_64, "Dual MIT/GPL")?;
    let mut p = object.program("filter", Hook::Xdp)?;
    let ((start, end), exits) = (p.packet(), [p.block(), p.block()]);
    let mut compiler = Compiler { p, start, end };
    compiler.test(filter, exits[0], exits[1]);
    let mut p = compiler.p;
    for (exit, verdict) in exits.into_iter().zip([XDP_DROP, XDP_PASS]) {
        p.switch_to(exit);
        let verdict = p.int(Type::I32, verdict);
        p.ret(&[verdict]);
    }
    p.finish()?;
    Ok(object)
}

struct Compiler<'o> {
    p: Function<'o>,
    start: Value,
    end: Value,
}

impl Compiler<'_> {
    fn test(&mut self, filter: &Filter, yes: Block, no: Block) {
        let (found, wanted) = match *filter {
            Filter::Not(ref inner) => return self.test(inner, no, yes),
            Filter::And(ref parts) | Filter::Or(ref parts) => {
                let second = self.p.block();
                let (then, otherwise) = if matches!(filter, Filter::And(_)) { (second, no) } else { (yes, second) };
                self.test(&parts[0], then, otherwise);
                self.p.switch_to(second);
                return self.test(&parts[1], yes, no);
            }
            Filter::Protocol(number) => (self.ip_field(PROTOCOL, Type::I8, no), number.into()),
            Filter::Network(side, address, bits) => {
                let mask = u32::MAX.unbounded_shl(32 - bits);
                let found = self.ip_field(ADDRESSES + 4 * side as u32, Type::I32, no);
                (self.p.and(found, mask), address.to_bits() & mask)
            }
            Filter::Port(side, port) => (self.port(side, no), port.into()),
        };
        let matches = self.p.eq(found, wanted);
        self.p.branch(matches, yes, no);
    }

    /// Goes on only if the condition holds.
    fn require(&mut self, condition: Value, no: Block) {
        let next = self.p.block();
        self.p.branch(condition, next, no);
        self.p.switch_to(next);
    }

    /// Reads a big-endian number, after the comparison with the packet's end that the verifier looks for.
    fn read(&mut self, from: Value, offset: u32, ty: Type, no: Block) -> Value {
        let past = self.p.offset(from, offset + ty.bytes());
        let fits = self.p.ule(past, self.end);
        self.require(fits, no);
        let address = self.p.offset(from, offset);
        let raw = self.p.load_with(ty, address, Access::new().align(ty.bytes().min(2).into()));
        if ty == Type::I8 { raw } else { self.p.bswap(raw) }
    }

    fn ip_field(&mut self, offset: u32, ty: Type, no: Block) -> Value {
        let ether_type = self.read(self.start, ETHER_TYPE, Type::I16, no);
        let is_ip = self.p.eq(ether_type, IPV4);
        self.require(is_ip, no);
        self.read(self.start, offset, ty, no)
    }

    /// Only the first fragment of a TCP or UDP packet has ports. They follow a header of varying length.
    fn port(&mut self, side: Side, no: Block) -> Value {
        let (protocol, has_ports) = (self.ip_field(PROTOCOL, Type::I8, no), self.p.block());
        self.p.switch(protocol, &[(TCP.into(), has_ports), (UDP.into(), has_ports)], no);
        self.p.switch_to(has_ports);
        let fragment = self.read(self.start, FRAGMENT, Type::I16, no);
        let position = self.p.and(fragment, 0x1fff);
        let is_first = self.p.eq(position, 0);
        self.require(is_first, no);

        let first_byte = self.read(self.start, IP, Type::I8, no);
        let first_byte = self.p.zext(Type::I64, first_byte);
        let words = self.p.and(first_byte, 15);
        let length = self.p.shl(words, 2);
        let shifted = self.p.offset(self.start, length);
        self.read(shifted, IP + 2 * side as u32, Type::I16, no)
    }
}
