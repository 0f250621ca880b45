//! The command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use opsmith::DeviceSpec;

pub const USAGE: &str = "\
usage: embed [--json] [--traced] [--device SPEC] [--model DIR] [--] SENTENCE...

Prints the cosine similarity of each pair of sentences.

  --json         print only the embeddings, as a JSON array of arrays
  --traced       run the model as one traced function, not op by op
  --device SPEC  run it on a device such as gpu or gpu:1, which needs `--features cuda`
  --model DIR    use the BERT model in DIR (config.json, tokenizer.json, model.safetensors), which
                 may also be the first argument. The default is to download all-MiniLM-L6-v2, 91 MB,
                 to the user's cache folder, from HF_ENDPOINT or huggingface.co";

#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    pub help: bool,
    pub json: bool,
    pub traced: bool,
    pub device: DeviceSpec,
    pub model: Option<PathBuf>,
    pub sentences: Vec<String>,
}

impl Arguments {
    pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Self, String> {
        let (mut parsed, mut words, mut positional) = (Self::default(), words.into_iter(), Vec::new());
        while let Some(word) = words.next() {
            match word.to_str().unwrap_or_default() {
                "--" => positional.extend(words.by_ref()),
                "--help" | "-h" => return Ok(Self { help: true, ..parsed }),
                "--json" => parsed.json = true,
                "--traced" => parsed.traced = true,
                "--device" => {
                    parsed.device = device(words.next().ok_or("`--device` needs a name, such as gpu")?)?
                }
                option if let Some(name) = option.strip_prefix("--device=") => {
                    parsed.device = device(name.into())?
                }
                "--model" => parsed.model = Some(words.next().ok_or("`--model` needs a folder")?.into()),
                option if let Some(folder) = option.strip_prefix("--model=") => {
                    parsed.model = Some(folder.into())
                }
                option if option.starts_with("--") => {
                    return Err(format!(
                        "unknown option `{option}`; if it is a sentence, put `--` before it"
                    ));
                }
                _ => positional.push(word),
            }
        }
        let mut positional = positional.into_iter().peekable();
        if parsed.model.is_none() {
            let holds_model =
                |word: &OsString| !word.is_empty() && Path::new(word).join("model.safetensors").is_file();
            parsed.model = positional.next_if(holds_model).map(PathBuf::from);
        }
        for word in positional {
            parsed.sentences.push(word.into_string().map_err(|word| format!("{word:?} is not UTF-8 text"))?);
        }
        if parsed.sentences.is_empty() {
            return Err("give at least one sentence".to_owned());
        }
        Ok(parsed)
    }
}

fn device(name: OsString) -> Result<DeviceSpec, String> {
    name.to_string_lossy().parse().map_err(|cause| format!("{cause}"))
}
