//! Names, paths, arguments and source that would be markup, or steer a terminal, if let through.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use regex::bytes::{NoExpand, Regex};

use super::browser::{Browser, Engine};
use super::{built, decoded_pprof, on_terminal, printed, svg_text};
use crate::support::{Scratch, run};

const HOSTILE: &[u8] =
    b"</script><img src=x onerror=alert(1)>\"'\\;|`&amp;\n\x1b[2J\xff\xc2\x9b end";
/// How a person should see it.
const SHOWN: &str =
    "</script><img src=x onerror=alert(1)>\"'\\;|`&amp;\\n\\u{1b}[2J\u{fffd}\\u{9b} end";

/// `work` with that text as the name of `heavy`, as its source's folder, in its source and as its
/// argument. It is profiled into `run`, and with more calls into `more`.
fn hostile() -> Scratch {
    let scratch = built();
    let replaced = |bytes: &[u8], word: &str, with: &[u8]| {
        Regex::new(word).unwrap().replace_all(bytes, NoExpand(with)).into_owned()
    };
    let stand_in = "h".repeat(HOSTILE.len());
    let source = scratch.read("work.c").replace("heavy", &stand_in);
    let folder = [b"in ", HOSTILE].concat();
    let file = scratch.path("").join(OsStr::from_bytes(&folder)).join("work.c");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(
        &file,
        replaced(source.as_bytes(), "the hottest line", &replaced(HOSTILE, "\n", b"\r\t")),
    )
    .unwrap();
    // A run keeps paths as text, so this one is found only through `--source-dir`.
    std::os::unix::fs::symlink(file.parent().unwrap(), scratch.path("sources")).unwrap();
    // GCC would write such a path unescaped beside inline assembly.
    let flags = ["-O1", "-g", "-pg", "-I.", "-DWITHOUT_ASSEMBLY", "-o", "work"];
    run(scratch.command("gcc").args(flags).arg(&file)).success();
    // No compiler takes such a name, so it goes straight into the program's strings.
    scratch.write("work", replaced(&fs::read(scratch.path("work")).unwrap(), &stand_in, HOSTILE));
    for (out, rounds) in [("run", "2"), ("more", "3")] {
        let mut exec = scratch.command("cargo-gprof");
        let exec =
            exec.args(["exec", "--out", out, "./work", rounds]).arg(OsStr::from_bytes(HOSTILE));
        assert_plain(&run(exec).success().stderr);
    }
    scratch
}

#[track_caller]
fn assert_plain(text: &str) {
    assert!(!text.contains(|it: char| it.is_control() && it != '\n' && it != '\t'), "{text:?}");
    assert!(!text.contains("\n\\u{1b}"), "a line is broken:\n{text}");
}

#[test]
fn hostile_text_stays_text_in_a_terminal() {
    let scratch = hostile();
    let style = regex::Regex::new("\x1b\\[[0-9;]*m").unwrap();
    let formats = ["flat --threads", "graph", "lines", "annotate"];
    let commands =
        formats.map(|format| format!("report run --source-dir sources --format {format}"));
    for command in commands.into_iter().chain(["diff run more".to_owned()]) {
        let piped = scratch.sh(&format!("COLUMNS=400 cargo-gprof {command}")).stdout;
        assert!(piped.contains(SHOWN), "{piped}");
        assert_plain(&piped);
        let styled = on_terminal(&scratch, 200, &format!("cargo-gprof {command}"));
        assert_plain(&style.replace_all(&styled, ""));
    }
    let failed = scratch.try_sh("cargo-gprof diff run more --fail-on calls=0% -o diff.json");
    assert_plain(&failed.exits_with(3).says(&format!("{SHOWN}: 6 -> 9 calls")).stderr);
}

#[test]
fn hostile_text_stays_text_for_every_reader_of_a_file() {
    let scratch = hostile();
    for file in [
        "a.json",
        "a.md",
        "a.dot",
        "a.svg",
        "flames.svg",
        "a.folded",
        "a.callgrind",
        "a.firefox.json",
    ] {
        scratch.sh(&format!("cargo-gprof report run -o {file}"));
        assert_plain(&scratch.read(file));
    }
    let (json, name) = (scratch.report("run"), String::from_utf8_lossy(HOSTILE));
    assert_eq!((json.calls(&name), &json.0["command"][2]), (6, &name.as_ref().into()));

    scratch.try_sh("cargo-gprof diff run more --fail-on calls=0% -o diff.md").exits_with(3);
    for file in ["a.md", "diff.md"] {
        let html = scratch.sh(&format!("cmark-gfm --unsafe -e table {file}")).stdout;
        let cell = SHOWN.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        assert!(html.contains(&format!(">{}</td>", cell.replace('"', "&quot;"))), "{html}");
        assert!(!html.contains("<img") && !html.contains("</script"), "{html}");
    }

    let frame = SHOWN.replace(';', ",");
    let folded = scratch.read("a.folded");
    assert!(folded.contains(&format!(";one_round;{frame} ")), "{folded}");
    assert!(folded.lines().all(|line| line.rsplit(' ').next().unwrap().parse::<u64>().is_ok()));
    assert!(svg_text(&scratch, "flames.svg").contains(&format!("{frame} (")));
    assert!(svg_text(&scratch, "a.svg").contains("\n</script><"));

    let annotated = scratch.sh("callgrind_annotate --auto=no a.callgrind");
    assert_eq!(annotated.prints(&format!("{SHOWN}/work.c:{SHOWN} [work]")).stderr, "");
    scratch.sh("cargo-gprof report run -o a.pb.gz && cargo-gprof report run -o a.pdf");
    assert!(decoded_pprof(&scratch, "a.pb.gz").contains("string_table: \"</script><img src=x"));
    assert_eq!(printed(&scratch, "a.json"), printed(&scratch, "run"));
}

#[test]
fn hostile_text_stays_text_in_a_browser() {
    /// A page has one of its own.
    const IMAGES_AND_SCRIPTS: &str =
        "document.querySelectorAll('img, script:not([id^=data][type$=json])').length";
    let scratch = hostile();
    scratch.sh("cargo-gprof report run --threads --source-dir sources -o page.html");
    scratch.try_sh("cargo-gprof diff run more --fail-on calls=0% -o diff.html").exits_with(3);
    let mut page = Browser::start(&scratch, Engine::Chromium);

    page.open("page.html");
    page.click("#rows a", "light");
    page.click("#rows a[title^='</script>']", "");
    assert_eq!(page.texts("#chosen a"), [SHOWN]);
    assert!(page.texts("#chosen .place")[0].contains(SHOWN));
    assert!(page.texts("h1")[0].contains("</script><img src=x onerror=alert(1)>"));
    assert!(page.texts("#source .hot")[0].contains("/* </script><img src=x onerror=alert(1)>"));
    page.hover(".flame.chosen", "");
    assert_eq!(page.texts("#tooltip div")[0], SHOWN);
    assert_eq!(page.value(IMAGES_AND_SCRIPTS), 1);

    page.open("diff.html");
    assert!(page.texts("td").contains(&SHOWN.to_owned()));
    assert!(page.texts("aside.failed")[0].contains(SHOWN));
    assert_eq!(page.value(IMAGES_AND_SCRIPTS), 1);
    page.finish();
}
