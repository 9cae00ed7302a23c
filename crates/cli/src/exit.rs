/// An error that ends the program with a code of its own, instead of 1.
#[derive(Debug)]
pub struct Exit {
    pub code: u8,
    /// Empty if all has been said.
    pub message: String,
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Exit {}
