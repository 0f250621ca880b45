use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::{env, fs, process, thread};

use opsmith::prelude::*;

use crate::arguments::Arguments;
use crate::download::{default_model, fetch};
use crate::embedder::Embedder;
use crate::model::Model;

#[test]
#[ignore = "needs the MiniLM model"]
fn embeddings_match_onnx_runtime() {
    let expected = [
        ("The cat sleeps on the sofa.", [0.162574, -0.073797, -0.029864, 0.040159], 1.0),
        ("A kitten is napping on the couch.", [0.049465, -0.020473, -0.040179, 0.056828], 0.74129),
        ("Interest rates rose again in March.", [0.042469, -0.086863, 0.002799, 0.019588], -0.03434),
    ];
    let embedder = Embedder::load(&default_model().unwrap()).unwrap();
    let embeddings = embedder.embed(&expected.map(|(sentence, ..)| sentence)).unwrap();
    assert_eq!(embeddings.shape(), [3, 384]);
    let rows: Vec<_> = embeddings.as_slice::<f32>().unwrap().chunks(384).collect();
    for (row, (sentence, start, similarity)) in rows.iter().zip(expected) {
        let found: f32 = row.iter().zip(rows[0]).map(|(a, b)| a * b).sum();
        assert!((found - similarity).abs() < 1e-4, "{sentence} {found}");
        assert!(row.iter().zip(start).all(|(a, b)| (a - b).abs() < 1e-4), "{sentence} {:?}", &row[..4]);
    }
}

#[test]
#[ignore = "needs the MiniLM model"]
fn sentences_of_any_length_are_embedded() {
    let (embedder, long) = (Embedder::load(&default_model().unwrap()).unwrap(), "word ".repeat(1000));
    let tokens = embedder.tokens(&long).unwrap();
    assert_eq!((tokens.len(), tokens[0], tokens[255]), (256, 101, 102));
    assert_eq!(embedder.tokens("").unwrap(), [101, 102]);
    let embeddings = embedder.embed(&[&long, "", "naïve 猫 🐈"]).unwrap();
    let lengths = ops::sum(ops::mul(&embeddings, &embeddings).unwrap(), 1).unwrap();
    assert!(lengths.as_slice::<f32>().unwrap().iter().all(|length| (length - 1.0).abs() < 1e-5));
}

#[test]
#[ignore = "needs the MiniLM model"]
fn the_traced_model_gives_the_eager_results() {
    let sentences = ["", "The cat sleeps on the sofa.", &"word ".repeat(1000), "A kitten is napping."];
    let embedder = Embedder::load(&default_model().unwrap()).unwrap();
    let eager = embedder.embed(&sentences).unwrap();
    let traced = embedder.traced().unwrap().embed(&sentences).unwrap();
    assert_eq!(traced.as_slice::<f32>().unwrap(), eager.as_slice::<f32>().unwrap());
}

/// An empty folder that is removed afterwards.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path = env::temp_dir().join(format!("opsmith-embed-{}-{name}", process::id()));
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

#[test]
fn arguments_are_read() {
    let parse = |words: &[&str]| Arguments::parse(words.iter().map(Into::into));
    let folder = Folder::new("arguments");
    let path = folder.0.to_str().unwrap();
    assert_eq!(parse(&[path, "a"]).unwrap().sentences, [path, "a"]);
    fs::write(folder.0.join("model.safetensors"), "").unwrap();
    let expected = Arguments {
        help: false,
        json: true,
        traced: false,
        device: DeviceSpec::default(),
        model: Some(path.into()),
        sentences: vec!["a".into()],
    };
    assert_eq!(parse(&[path, "a", "--json"]).unwrap(), expected);
    assert_eq!(parse(&["--json", "--model", path, "a"]).unwrap(), expected);
    assert_eq!(parse(&["--json", &format!("--model={path}"), "a"]).unwrap(), expected);
    assert_eq!(parse(&["-5 degrees", "--", "--json"]).unwrap().sentences, ["-5 degrees", "--json"]);
    assert!(parse(&["--traced", "a"]).unwrap().traced);
    assert_eq!(parse(&["--device", "cuda:1", "a"]).unwrap(), parse(&["--device=gpu:1", "a"]).unwrap());
    assert_eq!(parse(&["--device=gpu:1", "a"]).unwrap().device.id(), Some(1));
    assert!(parse(&["--device", "gpu:x", "a"]).unwrap_err().contains("gpu:x"));
    assert_eq!(parse(&["--json"]).unwrap_err(), "give at least one sentence");
    assert_eq!(parse(&["a", "--model"]).unwrap_err(), "`--model` needs a folder");
    assert!(parse(&["--jsno", "a"]).unwrap_err().starts_with("unknown option `--jsno`"));
}

#[test]
fn a_download_is_whole_or_absent() {
    let folder = Folder::new("download");
    let path = folder.0.join("file");
    for (status, length, body) in
        [(404, 0, ""), (200, 5, "he"), (200, 2, "he"), (200, 6, "hello!"), (200, 5, "hello")]
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        let server = thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            let reply = format!("HTTP/1.1 {status} Status\r\nContent-Length: {length}\r\n\r\n{body}");
            (&stream).write_all(reply.as_bytes()).unwrap();
        });
        let is_whole = body == "hello";
        assert_eq!(fetch(&url, &path, 5).is_ok(), is_whole, "{status} {body}");
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), usize::from(is_whole));
        server.join().unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), "hello");
}

#[test]
fn a_bad_model_names_the_file_and_the_cause() {
    let folder = Folder::new("model");
    let fails_with = |parts: [&str; 2]| {
        let message = Model::load(&folder.0).unwrap_err().to_string();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    };
    let configure = |activation: &str, heads: usize| {
        let config = serde_json::json!({
            "model_type": "bert", "hidden_act": activation, "vocab_size": 5, "type_vocab_size": 2,
            "max_position_embeddings": 8, "hidden_size": 4, "intermediate_size": 8,
            "num_attention_heads": heads, "num_hidden_layers": 1, "layer_norm_eps": 1e-12,
        });
        fs::write(folder.0.join("config.json"), config.to_string()).unwrap();
    };
    let save = |shape: [usize; 2]| {
        let tensors = [("embeddings.word_embeddings.weight", &Tensor::zeros(DType::F32, shape).unwrap())];
        opsmith::file::save(folder.0.join("model.safetensors"), tensors).unwrap();
    };
    fails_with(["cannot read", "config.json"]);
    configure("relu", 2);
    fails_with(["config.json", "`hidden_act` is \"relu\""]);
    configure("gelu", 0);
    fails_with(["config.json", "a positive multiple of the heads (0)"]);
    configure("gelu", 2);
    fails_with(["cannot read", "model.safetensors"]);
    save([5, 3]);
    fails_with(["model.safetensors", "is [5, 3], but config.json needs [5, 4]"]);
    save([5, 4]);
    fails_with(["model.safetensors", "lacks \"embeddings.token_type_embeddings.weight\""]);
}
