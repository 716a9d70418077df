"""The OpenAI Agents SDK: session databases, run states, Conversations API pages and traces.

docs/agents-sdk.md describes them. The SDK's bare item lists are read by `importers.messages`.
"""
