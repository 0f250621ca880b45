//! Writes small ONNX models for tests.
#![allow(dead_code, reason = "each test program uses a part")]

use opsmith::{DType, Tensor};

/// A protobuf message, which grows a field at a time.
#[derive(Clone, Debug, Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    pub fn number(self, tag: u64, value: i64) -> Self {
        self.varint(tag << 3).varint(value as u64)
    }

    pub fn bytes(self, tag: u64, bytes: impl AsRef<[u8]>) -> Self {
        let mut message = self.varint(tag << 3 | 2).varint(bytes.as_ref().len() as u64);
        message.0.extend(bytes.as_ref());
        message
    }

    pub fn each(self, tag: u64, items: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        items.into_iter().fold(self, |message, item| message.bytes(tag, item))
    }

    fn attribute(self, name: &str, kind: i64, value: Self) -> Self {
        self.bytes(5, value.bytes(1, name).number(20, kind))
    }

    pub fn int(self, name: &str, value: i64) -> Self {
        self.attribute(name, 2, Self::default().number(3, value))
    }

    pub fn float(self, name: &str, value: f32) -> Self {
        self.attribute(name, 1, Self([&[2 << 3 | 5][..], &value.to_le_bytes()].concat()))
    }

    pub fn text(self, name: &str, value: &str) -> Self {
        self.attribute(name, 3, Self::default().bytes(4, value))
    }

    pub fn ints(self, name: &str, values: &[i64]) -> Self {
        self.attribute(name, 7, values.iter().fold(Self::default(), |list, &value| list.number(8, value)))
    }

    pub fn subgraph(self, name: &str, graph: Self) -> Self {
        self.attribute(name, 5, Self::default().bytes(6, graph.bytes(2, name)))
    }

    /// In a function: the attribute is the caller's `outer`.
    pub fn reference(self, name: &str, outer: &str) -> Self {
        self.attribute(name, 1, Self::default().bytes(21, outer))
    }

    /// Adds an initializer to a graph.
    pub fn with(self, name: &str, value: Tensor) -> Self {
        self.bytes(5, tensor(name, &value))
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn code(dtype: DType) -> i64 {
    let names = [
        "", "f32", "u8", "i8", "u16", "i16", "i32", "i64", "", "bool", "f16", "f64", "u32", "u64", "", "",
        "bf16",
    ];
    names.iter().position(|&name| name == dtype.name()).unwrap() as i64
}

/// A tensor with no data.
pub fn header(name: &str, dtype: DType, shape: &[i64]) -> Message {
    shape
        .iter()
        .fold(Message::default(), |message, &extent| message.number(1, extent))
        .number(2, code(dtype))
        .bytes(8, name)
}

pub fn tensor(name: &str, value: &Tensor) -> Message {
    let shape: Vec<_> = value.shape().iter().map(|&extent| extent as i64).collect();
    header(name, value.dtype(), &shape).bytes(9, value.view().unwrap().as_bytes().unwrap())
}

/// `x`, `x: f32` or `x: f32[n, 2]`.
fn port(text: &str) -> Message {
    let Some((name, ty)) = text.rsplit_once(": ") else { return Message::default().bytes(1, text) };
    let (dtype, shape) =
        ty.split_once('[').map_or((ty, None), |(dtype, shape)| (dtype, shape.strip_suffix(']')));
    let dimension = |text: &str| {
        text.parse().map_or(Message::default().bytes(2, text), |extent| Message::default().number(1, extent))
    };
    let shape = shape.map(|shape| Message::default().each(1, shape.split_terminator(", ").map(dimension)));
    let ty = Message::default().number(1, DType::from_name(dtype).map_or(8, code)).each(2, shape);
    Message::default().bytes(1, name).bytes(2, Message::default().bytes(1, ty))
}

/// `y, z = domain::Type(a, , c)`.
pub fn node(text: &str) -> Message {
    let (outputs, call) = text.split_once(" = ").unwrap();
    let (kind, inputs) = call.strip_suffix(')').unwrap().split_once('(').unwrap();
    let (domain, op_type) = kind.split_once("::").unwrap_or(("", kind));
    Message::default()
        .each(1, inputs.split_terminator(", "))
        .each(2, outputs.split(", "))
        .bytes(4, op_type)
        .bytes(7, domain)
}

pub fn graph(inputs: &[&str], nodes: impl IntoIterator<Item = Message>, outputs: &[&str]) -> Message {
    Message::default()
        .each(1, nodes)
        .each(11, inputs.iter().copied().map(port))
        .each(12, outputs.iter().copied().map(port))
}

fn opsets(opset: i64) -> [Message; 2] {
    [Message::default().number(2, opset), Message::default().bytes(1, "com.example").number(2, 1)]
}

pub fn model(opset: i64, graph: Message) -> Message {
    Message::default().number(1, 10).bytes(7, graph).each(8, opsets(opset))
}

/// A function of `com.example`, from `x` to `y`, for field 25 of a model.
pub fn function(name: &str, nodes: impl IntoIterator<Item = Message>) -> Message {
    Message::default()
        .bytes(1, name)
        .bytes(4, "x")
        .bytes(5, "y")
        .each(7, nodes)
        .each(9, opsets(17))
        .bytes(10, "com.example")
}
