"""FAQs and intents: questions, each with the answer or the label that it should get."""
