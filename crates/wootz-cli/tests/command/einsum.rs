//! `wootz einsum`. The files are laid out here byte by byte, as NumPy documents them.

use npyz::{Deserialize, NpyFile, Order};

use crate::Sandbox;

fn npy(descr: &str, fortran: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}");
    let mut bytes = b"\x93NUMPY\x01\x00\x76\x00".to_vec();
    bytes.extend(format!("{header:<117}\n").bytes().chain(data));
    bytes
}

pub fn f32_npy(shape: &str, values: &[f32]) -> Vec<u8> {
    npy("<f4", false, shape, values.iter().flat_map(|value| value.to_le_bytes()))
}

impl Sandbox {
    fn with_matrices() -> Self {
        let sandbox = Self::new();
        sandbox.write("a.npy", f32_npy("2, 3", &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]));
        sandbox.write("b.npy", f32_npy("3, 2", &[1.0, 0.0, 0.0, 1.0, 2.0, -1.0]));
        sandbox
    }

    /// Fails unless the file's type is `T`.
    pub fn array<T: Deserialize>(&self, name: &str) -> (Vec<u64>, Order, Vec<T>) {
        let bytes = self.read(name);
        let file = NpyFile::new(&bytes[..]).unwrap();
        (file.shape().to_vec(), file.order(), file.into_vec().unwrap())
    }
}

#[test]
fn a_product_with_scales_an_addend_and_another_order() {
    let sandbox = Sandbox::with_matrices();
    sandbox.succeed("einsum ij,jk->ik a.npy b.npy -o c.npy");
    assert_eq!(sandbox.array("c.npy"), (vec![2, 2], Order::C, vec![4_f32, -1.0, 13.0, -1.0]));
    sandbox.succeed("einsum ij,jk a.npy b.npy --alpha -2 --add c.npy --beta 0.5 --dtype float64 --order F -o c.npy");
    assert_eq!(sandbox.array("c.npy"), (vec![2, 2], Order::Fortran, vec![-6.0, -19.5, 1.5, 1.5]));
}

#[test]
fn byte_order_memory_order_and_mixed_types() {
    let sandbox = Sandbox::new();
    let columns = [1_i32, 4, 2, 5, 3, 6].into_iter().flat_map(i32::to_be_bytes);
    sandbox.write("a.npy", npy(">i4", true, "2, 3", columns));
    sandbox.write("x.npy", f32_npy("3,", &[1.0, 10.0, 0.5]));
    sandbox.write("s.npy", npy("|u1", false, "", [2]));
    sandbox.succeed("einsum ij,j,->i a.npy x.npy s.npy -o y.npy");
    assert_eq!(sandbox.array("y.npy"), (vec![2], Order::C, vec![45.0_f64, 114.0]));

    sandbox
        .write("z.npy", npy(">c8", false, "", [1_f32, 2.0].into_iter().flat_map(f32::to_be_bytes)));
    sandbox.succeed("einsum ... z.npy --alpha -1+1j -o z.npy");
    assert!(sandbox.read("z.npy").ends_with(&[-3_f32, -1.0].map(f32::to_ne_bytes).concat()));
}

#[test]
fn every_type_survives_a_transpose() {
    let sandbox = Sandbox::new();
    for code in "|b1 |u1 |i1 <u2 <i2 <u4 <i4 <u8 <i8 <f2 <f4 <f8 <c8 <c16".split(' ') {
        let size: usize = code[2..].parse().unwrap();
        let elements = |bytes: [u8; 4]| bytes.map(|byte| vec![byte; size]).concat();
        let byte = if code == "|b1" { 1 } else { 0x3d };
        sandbox.write("x.npy", npy(code, false, "2, 2", elements([byte, byte, 0, byte])));
        sandbox.succeed("einsum ij->ji x.npy -o y.npy");
        let written = sandbox.read("y.npy");
        assert!(written.ends_with(&elements([byte, 0, byte, byte])), "{code}");
        assert!(String::from_utf8_lossy(&written).contains(&format!("'{code}'")), "{code}");
    }
}

#[test]
fn scalars_and_empty_arrays() {
    let sandbox = Sandbox::with_matrices();
    sandbox.succeed("einsum ij-> a.npy -o sum.npy");
    assert_eq!(sandbox.array("sum.npy"), (vec![], Order::C, vec![15_f32]));
    sandbox.write("none.npy", f32_npy("2, 0", &[]));
    sandbox.succeed("einsum ij->i none.npy -o zeros.npy");
    assert_eq!(sandbox.array("zeros.npy"), (vec![2], Order::C, vec![0_f32; 2]));
    sandbox.succeed("einsum ij->ji none.npy -o none.npy");
    assert_eq!(sandbox.array::<f32>("none.npy"), (vec![0, 2], Order::C, vec![]));
}

#[test]
fn a_refusal_names_its_cause_and_leaves_the_output_alone() {
    let sandbox = Sandbox::with_matrices();
    sandbox.write("text.npy", "1 2 3");
    sandbox.write("short.npy", f32_npy("1000000, 1000000", &[1.0]));
    sandbox.write("vast.npy", f32_npy("4294967296, 4294967296, 2", &[]));
    sandbox.write("words.npy", npy("<U1", false, "1,", [0; 4]));
    sandbox.write("deep.npy", f32_npy(&["[", "]"].map(|side| side.repeat(40)).concat(), &[]));
    sandbox.write("out.npy", "precious");
    for (arguments, expected) in [
        ("ij,jk->ik a.npy a.npy", "extent"),
        ("ij,jk->ik a.npy", "2"),
        ("ij absent.npy", "absent.npy: "),
        ("ij text.npy", "text.npy is not a readable .npy file"),
        ("ij short.npy", "short.npy is cut short"),
        ("ijk vast.npy", "too many elements"),
        ("i deep.npy", "plain numbers"),
        ("i words.npy", "'<U1'"),
        ("ij a.npy --dtype bf16", "cannot hold bf16"),
        ("ij a.npy --alpha 1j", "real scale factor"),
        ("ij a.npy --alpha two", "not a number"),
        ("ij a.npy --beta 2", "--add"),
        ("ij a.npy --device tpu", "\"tpu\""),
        ("ij a.npy --threads 0", "--threads"),
    ] {
        sandbox.refuse(&format!("einsum {arguments} -o out.npy"), expected);
    }
    sandbox.refuse("einsum ij a.npy -o nowhere/out.npy", "nowhere");
    assert_eq!(sandbox.read("out.npy"), b"precious");
    let names = sandbox.0.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with('.')).count(), 0);
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let sandbox = Sandbox::with_matrices();
    std::fs::set_permissions(sandbox.path("a.npy"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("a.npy", sandbox.path("link.npy")).unwrap();
    sandbox.succeed("einsum ij->j a.npy -o link.npy");
    assert_eq!(sandbox.array::<f32>("a.npy").2, [3.0, 5.0, 7.0]);
    assert_eq!(sandbox.path("a.npy").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
