import json

import openai


def classify_text(prompt, schema):
    reply = openai.chat.completions.create(messages=prompt)
    answer = reply.choices[0].message.content.strip()
    print(json.loads(answer))  #! reply-without-schema
    reply = openai.chat.completions.create(messages=prompt, response_format=schema)
    return json.loads(reply.choices[0].message.content)
