"""FAQs and intents: a question gets the answer that its nearest stored questions vote for."""
