//! An aya program: it drops UDP packets for the ports in a map, and counts them there.

#![no_std]
#![no_main]

use aya_ebpf::bindings::xdp_action::{XDP_DROP, XDP_PASS};
use aya_ebpf::btf_maps::Array;
use aya_ebpf::macros::{btf_map, xdp};
use aya_ebpf::programs::XdpContext;

const UDP: u8 = 17;

/// rustc puts `bytes` first, and BTF must follow it.
struct Rule {
    port: u16,
    bytes: u64,
    hits: u32,
}

#[btf_map]
static RULES: Array<Rule, 4> = Array::new();

#[inline(always)]
fn read<const N: usize>(context: &XdpContext, offset: usize) -> Option<[u8; N]> {
    let start = context.data() + offset;
    // SAFETY: the bytes are in the packet.
    (start + N <= context.data_end()).then(|| unsafe { *(start as *const [u8; N]) })
}

#[inline(never)]
fn count(rule: &mut Rule, length: usize) {
    rule.hits += 1;
    rule.bytes += length as u64;
}

fn is_blocked(context: &XdpContext) -> Option<()> {
    let [UDP] = read(context, 23)? else { return None };
    let port = u16::from_be_bytes(read(context, 36)?);
    // SAFETY: the test runs one packet at a time.
    let mut rules = (0..4).filter_map(|index| Some(unsafe { &mut *RULES.get_ptr_mut(index)? }));
    count(rules.find(|rule| rule.port == port)?, context.data_end() - context.data());
    Some(())
}

#[xdp]
fn ports(context: XdpContext) -> u32 {
    if is_blocked(&context).is_some() { XDP_DROP } else { XDP_PASS }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";
