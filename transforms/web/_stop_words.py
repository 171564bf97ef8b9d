"""A few of each language's commonest words. Prose has some of them, and a list of keywords has none."""

_LISTS = {
    "en": "the be to of and that have with",
    "af": "die en van is het nie wat te vir op met om dat",
    "ar": "في من على إلى أن عن مع التي الذي هذا هذه ما لا أو كان",
    "bg": "и на в да се за от с е че не са по",
    "ca": "de la i el que les per amb del els una en és",
    "cs": "a se na v je že s z do pro ve jako ale",
    "da": "og i at det er en til på af for med som den ikke",
    "de": "der die und das den von zu mit ist des für auf ein eine nicht im",
    "el": "και το να του η της με που την από για τα των σε",
    "es": "de la que el en y los del se las por un con una para",
    "fa": "و در به از که این را با است برای آن یک",
    "fr": "de la le et les des en un du une que est pour dans à",
    "hi": "के है में की और से का को पर हैं एक यह कि ने",
    "hr": "i je u se na da za su od s koji a iz",
    "hu": "a az és hogy nem is egy meg de van volt csak már",
    "id": "yang dan di dengan untuk dari ini itu dalam pada tidak ke akan",
    "it": "di e il la che in per un del della con una è non le",
    "nl": "de van het een en in is dat op te voor met zijn niet",
    "no": "og i det er på som en til av for å med at ikke",
    "pl": "w i na z się do nie że to jest o a od po",
    "pt": "de a o que e do da em um para com uma os não",
    "ro": "de și şi în la a cu pe din că să un o este care",
    "ru": "и в не на с что по к из о для как а это от",
    "sk": "a sa na v je že s z do pre vo ako aj",
    "sv": "och i att det som en på är av för med till den inte",
    "uk": "і в у на з що не до та за для як це від",
    "vi": "và của là có các được trong cho không những với một này để",
}
STOP_WORDS = {language: words.split() for language, words in _LISTS.items()}
"""Languages that mostly use endings where these use words, such as Finnish, Turkish and Korean, have none."""
