//! Pins the code that a manifest gives, and every message about one.
//!
//! After a deliberate change, run with `INSTA_UPDATE=always` and read the difference.

use std::fs;
use std::path::Path;

use opsmith_codegen::generate;

/// Snapshots what `show` makes of each manifest in `folder`.
fn pin(folder: &str, show: impl Fn(&str) -> String) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder);
    for entry in fs::read_dir(&folder).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "toml") {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let shown = show(&fs::read_to_string(&path).unwrap());
            insta::with_settings!({ snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(name, shown);
            });
        }
    }
}

fn errors(text: &str) -> String {
    generate("ops.toml", text).expect_err("the manifest is invalid").to_string()
}

fn places(text: &str) -> Vec<(usize, usize)> {
    let errors = generate("ops.toml", text).unwrap_err();
    errors.diagnostics().iter().map(|diagnostic| (diagnostic.line, diagnostic.column)).collect()
}

/// An op whose body, on line 4, is this TOML value.
fn with_body(value: &str) -> String {
    format!("[op.f]\ninputs = [\"x\"]\ndtypes = [\"f32\"]\nelementwise = {value}\n")
}

#[test]
fn emitted_code() {
    pin("valid", |text| generate("ops.toml", text).unwrap_or_else(|errors| panic!("{errors}")));
}

#[test]
fn messages() {
    pin("invalid", errors);
}

#[test]
fn an_empty_manifest_gives_no_code() {
    assert!(generate("ops.toml", "").unwrap().lines().all(|line| line.starts_with("//")));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for body in ["'''\nlet y = x;\ny * 2.0'''", "\"\"\"\nlet y = x;\ny * z\"\"\""] {
        let text = format!("{}doc = '''One.\n\nTwo.'''\n", with_body(body));
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(generate("ops.toml", &windows), generate("ops.toml", &text));
    }
}

#[test]
fn columns_count_the_characters_of_the_file() {
    assert_eq!(places(&with_body(r#""x + z""#)), [(4, 20)]);
    assert_eq!(places(&with_body(r#""x\t+\u0020z""#)), [(4, 26)]);
    assert_eq!(places(&with_body(r#""/* é→ */ z""#)), [(4, 25)]);
    assert_eq!(places(&with_body(r"'/* \n */ z'")), [(4, 25)]);
    assert_eq!(places(&with_body("\"\"\"\nx + \\\n\n    z\"\"\"")), [(7, 5)]);
}

#[test]
fn text_stays_text() {
    let doc = r#"doc = "*/ \"quoted\" \\ {braces}\rfn loose() {}\n/ slash\n! bang""#;
    let code = generate("odd\nname.toml", &(with_body("'x'") + doc)).unwrap();
    let file = syn::parse_file(&code).unwrap();
    assert_eq!(file.items.len(), 3);
    assert!(
        code.contains("/// */ \"quoted\" \\ {braces}\n/// fn loose() {}\n/// / slash\n/// ! bang\n"),
        "{code}"
    );
}

#[test]
fn code_at_the_limits_is_accepted() {
    let bodies = [
        format!("{}x{}", "(".repeat(32), ")".repeat(32)),
        format!("{}x", "-".repeat(400)),
        format!("x{}", " + x".repeat(400)),
        format!("{}{{ x }}", "if x > 0.0 { x } else ".repeat(130)),
        format!("{}x", "let x = x * x + 1.0; ".repeat(2000)),
    ];
    for body in bodies {
        generate("ops.toml", &with_body(&format!("'{body}'"))).unwrap();
    }
}

#[test]
fn code_past_the_limits_is_refused() {
    let bodies = [
        format!("{}x{}", "(".repeat(50_000), ")".repeat(50_000)),
        format!("{}x", "-".repeat(50_000)),
        format!("x{}", ".abs()".repeat(50_000)),
        format!("{}x", "let x = (x, x); ".repeat(100)),
    ];
    let messages = bodies
        .map(|body| errors(&with_body(&format!("'{body}'"))).lines().take(5).collect::<Vec<_>>().join("\n"));
    insta::assert_snapshot!(messages.join("\n\n"));
}

#[test]
fn a_row_is_joined_at_most_twice_over() {
    let stages = |count| {
        let body = "let (a, b) = x.pairs(); let x = Row::from_halves(a + b, a - b); ".repeat(count);
        with_body(&format!("'{body}x'")).replace("elementwise", "rowwise")
    };
    generate("ops.toml", &stages(2)).unwrap();
    assert!(errors(&stages(3)).contains("at most 2 times over; move the later ones to another op"));
}

/// Each of these is what an editor saves halfway through a change.
#[test]
fn no_unfinished_manifest_panics() {
    for text in [
        include_str!("valid/reduce.toml"),
        include_str!("valid/general.toml"),
        include_str!("valid/rowwise.toml"),
        include_str!("valid/rewrite.toml"),
    ] {
        for (at, character) in text.char_indices() {
            for edited in [text[..at].to_owned(), [&text[..at], &text[at + character.len_utf8()..]].concat()]
            {
                if let Err(errors) = generate("ops.toml", &edited) {
                    assert!(errors.to_string().starts_with("error: "));
                }
            }
        }
    }
}
