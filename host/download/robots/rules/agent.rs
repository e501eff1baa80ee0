//! The choice of the groups in a robots.txt that speak to a `User-Agent`.

/// Every browser's `User-Agent` starts with this, and so do those of many crawlers.
const BROWSER: &[u8] = b"mozilla";

/// The degrees to which a group's name fits an agent, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AgentMatch {
    /// The name is `*`.
    Anyone,
    /// The name is `Mozilla`, with or without the agent's version of it.
    Browser,
    /// The name is among the agent's words, and is this long.
    Mentioned(usize),
    /// The name is the agent's first word.
    Own,
}

/// A `User-Agent` in lower case, less the addresses at which its operator can be reached.
pub struct Agent(Vec<u8>);

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_".contains(byte)
}

/// Returns the name that a `User-Agent` starts with, such as `wasmcrawl` in `wasmcrawl/0.1`.
fn product_token(agent: &[u8]) -> &[u8] {
    let agent = agent.trim_ascii_start();
    &agent[..agent.iter().copied().take_while(is_in_name).count()]
}

impl Agent {
    pub fn new(header: &[u8]) -> Self {
        let is_address = |word: &[u8]| word.contains(&b'@') || word.windows(3).any(|three| three == b"://");
        let words = header.trim_ascii().split_inclusive(|byte| b" ;(".contains(byte));
        Self(words.filter(|word| !is_address(word)).flatten().map(u8::to_ascii_lowercase).collect())
    }

    /// Returns how well a `User-agent` line fits, or `None` if its group is for others.
    pub fn fit(&self, line: &[u8]) -> Option<AgentMatch> {
        if line.split(u8::is_ascii_whitespace).next() == Some(b"*") {
            return Some(AgentMatch::Anyone);
        }
        // There are no wildcards in a name, but `*BadBot*` is meant as a name all the same.
        let name: Vec<u8> = line.iter().filter(|&&byte| byte != b'*').map(u8::to_ascii_lowercase).collect();
        let token = product_token(&name);
        match name.strip_prefix(token) {
            _ if token.is_empty() => None,
            // Lists of bad crawlers give whole headers, so a name's first word is not enough here.
            _ if token == BROWSER => self.mentions(&name).then_some(if name.contains(&b' ') {
                AgentMatch::Mentioned(name.len())
            } else {
                AgentMatch::Browser
            }),
            _ if token == product_token(&self.0) => Some(AgentMatch::Own),
            Some([b'/', ..]) => self.mentions(token).then_some(AgentMatch::Mentioned(token.len())),
            _ => self.mentions(&name).then_some(AgentMatch::Mentioned(name.len())),
        }
    }

    fn mentions(&self, name: &[u8]) -> bool {
        memchr::memmem::find_iter(&self.0, name).any(|at| {
            !self.0[..at].last().is_some_and(is_in_name) && !self.0.get(at + name.len()).is_some_and(is_in_name)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_as_a_whole_word_outside_the_agents_addresses() {
        let agent = Agent::new(b"Mozilla/5.0 (compatible; TeaBot/1.0; +https://tea.example/bot; ann@pot.example)");
        let fit = |name: &str| agent.fit(name.as_bytes());
        for name in ["teabot", "TeaBot/2", "*TeaBot*"] {
            assert_eq!(fit(name), Some(AgentMatch::Mentioned(6)), "{name}");
        }
        for name in
            ["bot", "tea", "pot", "teabot-images", "*BadBot*", "Mozilla/4.0 (compatible; BadBot)", "Mozilla/4.0", ""]
        {
            assert_eq!(fit(name), None, "{name}");
        }
        assert_eq!(
            [fit("*"), fit("* and all"), fit("Mozilla")],
            [AgentMatch::Anyone, AgentMatch::Anyone, AgentMatch::Browser].map(Some)
        );
    }

    #[test]
    fn an_agents_own_name_beats_one_that_it_mentions() {
        let agent = Agent::new(b"Tea/1 (like Googlebot)");
        assert!(agent.fit(b"tea") > agent.fit(b"Googlebot") && agent.fit(b"Googlebot") > agent.fit(b"*"));
    }
}
