//! ONNX Runtime's messages, without the places in its source.

/// Drops each `/path/file.cc:12 void function(..) ` from a message, and puts the rest on one line.
pub(super) fn tidy(message: &str) -> String {
    let mut words = message.split_whitespace().peekable();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        let is_place =
            word.contains('/') && [".cc:", ".h:", ".cpp:"].iter().any(|ending| word.contains(ending));
        if !is_place {
            kept.push(word);
            continue;
        }
        // The signature ends with the parenthesis that closes its parameters, and perhaps with qualifiers.
        let mut rest = words.clone();
        let mut depth = 0;
        let closes = |word: &str| {
            depth += word.matches('(').count() as isize - word.matches(')').count() as isize;
            depth == 0 && word.ends_with(')')
        };
        if rest.by_ref().take(60).any(closes) {
            rest.next_if_eq(&"const");
            if rest.peek() == Some(&"[with") {
                rest.find(|word| word.ends_with(']'));
            }
            words = rest;
        }
    }
    kept.join(" ")
}

#[test]
fn only_the_place_is_dropped() {
    let place = "/src/core/a.h:46 void n::F(const std::map<A, B>&, int (*)(int)) const [with T = float]";
    assert_eq!(
        tidy(&format!("Status: {place} axis (3) is\nout of range")),
        "Status: axis (3) is out of range"
    );
    assert_eq!(tidy("a/b.cc:1 no signature"), "no signature");
}
