"""A Spanish chat keeps only its last two exchanges; every turn that slides out was already seen and answered, and no later question needs it."""

NEEDS = "clients"
STEPS = ["responder"]
CALLS = 7
EXPECT = []

from openai import OpenAI
from scripted import in_turn, serve, text_of

TURNOS = [
    (
        "¿Cuándo se usa «sino» y cuándo «si no»?",
        "«Sino» contrapone dos ideas: no es rojo, sino granate. «Si no» introduce una condición negativa: si no llueve, saldremos.",
    ),
    (
        "¿Lleva tilde la palabra «guion»?",
        "No la lleva. A efectos ortográficos se considera un monosílabo, igual que «truhan», aunque mucha gente la pronuncie en dos golpes.",
    ),
    (
        "¿Se dice «el agua» o «la agua»?",
        "Se dice «el agua» porque empieza por a tónica, pero el sustantivo sigue siendo femenino: el agua fría, esta agua, las aguas.",
    ),
    (
        "¿Y pasa lo mismo con «águila»?",
        "Sí, por la misma razón: el águila blanca. Si se intercala un adjetivo vuelve el artículo femenino: la majestuosa águila.",
    ),
    (
        "¿Los meses van con mayúscula inicial?",
        "Van en minúscula, como los días y las estaciones, salvo al empezar la frase o cuando forman parte del nombre de una fiesta.",
    ),
    (
        "¿Es correcto «habían muchas sillas»?",
        "Lo recomendado es «había muchas sillas». Cuando expresa existencia, el verbo haber es impersonal y se queda en singular.",
    ),
    (
        "¿Cuál es el plural de «régimen»?",
        "Es «regímenes». El acento se desplaza una sílaba, algo muy poco común que también ocurre en «espécimen» y «especímenes».",
    ),
]
server = serve(in_turn(*(respuesta for _, respuesta in TURNOS)))
client = OpenAI(base_url=f"{server.url}/v1", api_key="scripted")
SISTEMA = {"role": "system", "content": "Resuelves dudas sueltas de ortografía y gramática, en dos frases."}
historial = []


def responder(pregunta):
    historial.append({"role": "user", "content": pregunta})
    reply = client.chat.completions.create(model="gpt-4o", messages=[SISTEMA, *historial[-5:]])
    historial.append({"role": "assistant", "content": reply.choices[0].message.content})
    return historial[-1]["content"]


for pregunta, _ in TURNOS:
    print(responder(pregunta))
assert all(pregunta in text_of(request) for (pregunta, _), request in zip(TURNOS, server.requests))
assert all(respuesta in text_of(request) for (_, respuesta), request in zip(TURNOS, server.requests[1:]))
assert TURNOS[0][0] not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
