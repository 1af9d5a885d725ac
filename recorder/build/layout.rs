//! Translates `runtime/layout.h` into Rust, so that the shared memory is described once.
//!
//! It reads only the plain C that the header's first comment allows, and stops the build at
//! anything else. `#[repr(C)]` then puts every field where the C compiler does.

pub fn translate(header: &str) -> String {
    let code = without_comments(header);
    let (directives, lines): (Vec<_>, Vec<_>) =
        code.lines().partition(|line| line.starts_with('#'));
    let mut rust: String = directives.into_iter().filter_map(definition).collect();
    let declarations = lines.join(" ");
    let mut rest = declarations.trim();
    while !rest.is_empty() {
        let end = if rest.starts_with("enum") || rest.starts_with("struct") { "};" } else { ";" };
        let (declaration, after) = rest.split_once(end).unwrap_or_else(|| refuse(rest));
        let (head, body) = declaration.split_once('{').unwrap_or((declaration, ""));
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            ["enum", ..] => rust += &enumeration(body),
            ["struct", name] => rust += &structure(name, body),
            ["typedef", ..] => {}
            _ if head.starts_with("_Static_assert") => {}
            _ => refuse(declaration),
        }
        rest = after.trim_start();
    }
    rust
}

fn refuse(text: &str) -> ! {
    panic!("runtime/layout.h: build/layout.rs cannot translate `{}`", text.trim())
}

fn without_comments(text: &str) -> String {
    text.split("/*").map(|part| part.split_once("*/").map_or(part, |(_, code)| code)).collect()
}

fn items(list: &str, separator: char) -> impl Iterator<Item = &str> {
    list.split(separator).map(str::trim).filter(|item| !item.is_empty())
}

fn definition(directive: &str) -> Option<String> {
    let (name, value) = directive.strip_prefix("#define ")?.split_once(' ')?;
    Some(if value.starts_with('"') {
        format!("pub const {name}: &str = {value};\n")
    } else {
        let bare = value.strip_prefix('(').and_then(|value| value.strip_suffix(')'));
        format!("pub const {name}: u64 = {};\n", bare.unwrap_or(value).replace("ull", ""))
    })
}

fn enumeration(body: &str) -> String {
    let has_values = body.contains('=');
    let constant = |(index, item): (usize, &str)| match item.split_once('=') {
        Some((name, value)) => format!("pub const {name}: usize = {value};\n"),
        None if has_values => refuse(item),
        None => format!("pub const {item}: u32 = {index};\n"),
    };
    items(body, ',').enumerate().map(constant).collect()
}

fn structure(name: &str, body: &str) -> String {
    let name = type_name(name);
    let (mut fields, mut checks) = (String::new(), String::new());
    for member in items(body, ';') {
        let (kind, declarators) = member_type(member).unwrap_or_else(|| refuse(member));
        for declarator in items(declarators, ',') {
            let (field, kind) = match declarator.strip_suffix(']').and_then(|d| d.split_once('[')) {
                None => (declarator, kind.clone()),
                Some((field, "")) => {
                    checks += &format!(
                        "const _: () = assert!(std::mem::offset_of!({name}, {field}) == \
                         size_of::<{name}>(), \"padding follows the start of `{field}`\");\n"
                    );
                    (field, format!("[{kind}; 0]"))
                }
                Some((field, length)) => (field, format!("[{kind}; {length}]")),
            };
            if !field.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
                refuse(member);
            }
            fields += &format!("    pub {field}: {kind},\n");
        }
    }
    format!(
        "#[repr(C)]\npub struct {name} {{\n{fields}}}\n\
         // SAFETY: made of atomic integers, and of arrays and structures of them.\n\
         unsafe impl Shared for {name} {{}}\n{checks}"
    )
}

/// The Rust type that a member starts with, and the rest of it.
fn member_type(member: &str) -> Option<(String, &str)> {
    let atomic = |kind: &str| format!("std::sync::atomic::Atomic{}", kind.to_uppercase());
    match member.split_once(' ')? {
        ("struct", rest) => rest.split_once(' ').map(|(name, rest)| (type_name(name), rest)),
        ("char", rest) => Some((atomic("u8"), rest)),
        (kind @ ("u8" | "u16" | "u32" | "u64" | "i32" | "i64"), rest) => Some((atomic(kind), rest)),
        _ => None,
    }
}

/// `arc_table` becomes `ArcTable`.
fn type_name(name: &str) -> String {
    items(name, '_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
