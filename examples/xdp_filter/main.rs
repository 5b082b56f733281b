//! Compiles a packet filter to an XDP object that drops what matches.
//!
//! ```text
//! cargo run --example xdp_filter 'udp and dst port 53 and not src net 192.0.2.0/24' filter.o
//! ip link set dev eth0 xdp object filter.o section xdp
//! ```
//!
//! The tests are `tcp`, `udp`, `icmp`, and `host ADDRESS`, `net ADDRESS/BITS` and `port NUMBER`, each with `src`, `dst`
//! or neither before it. They combine with `not`, `and`, `or` and parentheses. `tests/guest/run` tries one in a kernel.

mod compile;
mod filter;

use chainsel::Options;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let [_, text, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: xdp_filter EXPRESSION OUTPUT".into());
    };
    let output = compile::object(&filter::parse(text)?)?.emit(&Options::new())?;
    Ok(std::fs::write(path, output.contents)?)
}

#[cfg(test)]
mod tests {
    use object::{Object, ObjectSection};

    use super::compile::{XDP_DROP, XDP_PASS};
    use super::filter::{ICMP, TCP, UDP};
    use super::*;

    /// From 192.0.2.`host` port 1000 to 198.51.100.1, with this many words of IP options.
    fn packet(protocol: u8, host: u8, port: u16, options: u8) -> Vec<u8> {
        let ip = [0x45 + options, 0, 0, 0, 0, 0, 0, 0, 64, protocol, 0, 0, 192, 0, 2, host, 198, 51, 100, 1];
        let options = vec![1; 4 * usize::from(options)];
        [&[0; 12][..], &[8, 0], &ip, &options, &1000u16.to_be_bytes(), &port.to_be_bytes()].concat()
    }

    /// Runs the program in an interpreter. Its context holds 32-bit addresses, so the packet goes into low memory.
    fn verdict(text: &str, packet: &[u8]) -> u32 {
        let object = compile::object(&filter::parse(text).unwrap()).unwrap();
        let bytes = object.emit(&Options::new().verify(true)).unwrap().contents;
        let file = object::File::parse(&*bytes).unwrap();
        let code = file.section_by_name("xdp").unwrap().data().unwrap();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_32BIT;
        // SAFETY: the page is new, large enough, and never unmapped.
        let memory = unsafe {
            let page = libc::mmap(std::ptr::null_mut(), 4096, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            std::slice::from_raw_parts_mut(page.cast::<u8>(), 8 + packet.len())
        };
        let start = memory.as_ptr() as u32 + 8;
        memory.copy_from_slice(&[&start.to_le_bytes(), &(start + packet.len() as u32).to_le_bytes(), packet].concat());
        let mut machine = rbpf::EbpfVmRaw::new(None).unwrap();
        // Its verifier wants the last instruction to be an exit, which the kernel's does not.
        machine.set_verifier(|_| Ok(())).unwrap();
        machine.set_program(code).unwrap();
        machine.execute_program(memory).unwrap() as u32
    }

    #[test]
    fn matching_packets_are_dropped() {
        let text = "udp and dst port 53 and not src net 192.0.2.8/29 or icmp";
        for (packet, expected) in [
            (packet(UDP, 1, 53, 0), XDP_DROP),
            (packet(UDP, 16, 53, 3), XDP_DROP),
            (packet(UDP, 15, 53, 0), XDP_PASS),
            (packet(UDP, 1, 53 << 8, 0), XDP_PASS),
            (packet(TCP, 1, 53, 0), XDP_PASS),
            (packet(ICMP, 9, 0, 0), XDP_DROP),
        ] {
            assert_eq!(verdict(text, &packet), expected, "{packet:?}");
        }
        assert_eq!(verdict("(port 1000) and host 198.51.100.1", &packet(TCP, 1, 80, 0)), XDP_DROP);
    }

    #[test]
    fn nothing_is_read_past_the_end() {
        let whole = packet(UDP, 1, 53, 1);
        assert!((0..whole.len()).all(|length| verdict("dst port 53", &whole[..length]) == XDP_PASS));
    }

    #[test]
    fn mistakes_are_errors() {
        for text in ["", "udp and", "(udp", "udp tcp", "port 65536", "src net 10.0.0.0/33", "colour red"] {
            assert!(filter::parse(text).is_err(), "{text}");
        }
    }
}
