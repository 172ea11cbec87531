"""A loop writes four independent French catalogue entries, with a shared opening and closing, to a file; none was meant for a later prompt."""

NEEDS = "clients"
STEPS = ["rediger_fiche"]
CALLS = 4
EXPECT = []

import json
import tempfile

from anthropic import Anthropic
from scripted import serve, text_of

DEBUT = "Cette variété est cultivée en plein champ dans notre ferme semencière, sans traitement après récolte. "
FIN = " Conservez le sachet au sec et à l'abri de la lumière."
FICHES = {
    "tomate côtelée": "Semez sous abri en mars et repiquez après les dernières gelées. Les fruits, très charnus, pèsent jusqu'à 300 g et mûrissent dès la fin de juillet.",
    "poireau d'hiver": "Semez en pépinière en avril, puis repiquez à 15 cm d'écart. Son fût épais résiste à -12 °C et s'arrache au fil des besoins jusqu'en mars.",
    "haricot à rames": "Attendez que la terre soit tiède et prévoyez des tuteurs de deux mètres. Cueillez les gousses tous les trois jours pour prolonger la récolte.",
    "mâche à grosse graine": "Semez à la volée en septembre sur un sol bien tassé. Les rosettes, douces et croquantes, se coupent au collet pendant tout l'hiver.",
}
server = serve(lambda request: next(DEBUT + fiche + FIN for nom, fiche in FICHES.items() if nom in text_of(request)))
client = Anthropic(base_url=server.url, api_key="scripted")


def rediger_fiche(produit):
    reply = client.messages.create(
        model="claude-scripted",
        max_tokens=600,
        system="Tu rédiges les fiches d'un catalogue de semences. Termine par : «" + FIN + " »",
        messages=[
            {"role": "user", "content": f"Rédige la fiche du produit suivant, en quatre phrases au plus : {produit}."}
        ],
    )
    return reply.content[0].text


with tempfile.TemporaryFile("w+", encoding="utf-8", suffix=".jsonl") as catalogue:
    for produit in FICHES:
        catalogue.write(json.dumps({"produit": produit, "fiche": rediger_fiche(produit)}) + "\n")
    catalogue.seek(0)
    assert [json.loads(ligne)["fiche"] for ligne in catalogue] == [DEBUT + fiche + FIN for fiche in FICHES.values()]
assert not any(DEBUT in text_of(request) for request in server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
