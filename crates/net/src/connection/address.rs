//! Telling the internet from this machine and its own networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    // "This network", carriers' and VPNs' shared range, protocol assignments, Azure's host, and all from multicast up.
    let is_special = matches!(
        address.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [168, 63, 129, 16] | [224..=255, ..]
    );
    !(is_special || address.is_loopback() || address.is_private() || address.is_link_local())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let inner =
        |high: u16, low: u16| is_public_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // NAT64 and 6to4 carry an address of IPv4.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inner(high, low),
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_near_address_is_known() {
        let near = "127.0.0.2 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.1 0.0.0.0 100.64.0.1 255.255.255.255 \
                    :: ::1 ::ffff:127.0.0.1 ::127.0.0.1 fe80::1 fd00::1 fec0::1 ff02::1 64:ff9b::a00:1 2002:c0a8:1::";
        assert!(near.split_whitespace().all(|address| !is_public(address.parse().unwrap())));
        let far = "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::c000:201";
        assert!(far.split(' ').all(|address| is_public(address.parse().unwrap())));
    }
}
