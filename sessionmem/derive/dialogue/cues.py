"""Discourse markers: the small words with which people agree, refuse, give a reason or put something off.

They cut episodes, and find complaints, failures and what was put off. Choices are found by `derive.reader`.
Each lists English, then Spanish, Portuguese, French, German, Italian and Russian, and in its
second argument Chinese and Japanese, which have no word boundaries. They match without regard to case or accents.
"""

import re
from functools import cached_property, lru_cache

from sessionmem.text import words

_SPELLINGS = str.maketrans("’‘ё", "''е")
_LETTER = "a-z0-9ßа-я_"


@lru_cache(maxsize=512)
def fold(text: str) -> str:
    """The folded text with one kind of apostrophe. It has the same length, so a match's offsets fit the original."""
    folded = words.fold(text).replace("`", "'")
    return folded if folded.isascii() else folded.translate(_SPELLINGS)


class Cue:
    """Alternative patterns, compiled on first use. Line breaks in `spaced` separate alternatives, as `|` does."""

    def __init__(self, spaced: str, glued: str = "") -> None:
        self._spaced, self._glued = spaced, glued

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        lines = words.unaccented(self._spaced).replace("ё", "е").strip().splitlines()
        spaced = "|".join(line.strip() for line in lines)
        return re.compile(f"(?<![{_LETTER}])(?:{spaced})(?![{_LETTER}])" + (self._glued and f"|{self._glued}"))

    def search(self, text: str) -> re.Match[str] | None:
        return self._pattern.search(fold(text))

    def every(self, text: str) -> list[re.Match[str]]:
        return list(self._pattern.finditer(fold(text)))

    def opens(self, text: str) -> re.Match[str] | None:
        """A match at the very start of the text, after any punctuation."""
        return self._pattern.match(fold(text), len(text) - len(text.lstrip(" \t\n¿¡*_-.,…>")))

    def without(self, text: str) -> str:
        """The folded text with every match taken out."""
        return self._pattern.sub(" ", fold(text))


# What a user's reply does

AGREE = Cue(
    r"""y(?:es+|eah*|ep|up|a)|y(?=\W*$)|sure|agreed?|exactly|correct|approved?|lgtm|sgtm|wfm|makes sense|fair enough
    (?:sounds|looks|seems) (?:good|great|fine|right)|good (?:idea|call|plan)|that works|works for me|fine by me|deal
    go(?: ahead| for it| on)|go(?=\W*$)|(?:please |just )?do (?:it|that|this|so|both)|please do|make it so|ship it
    let'?s (?:do (?:it|that|this)|go(?! with| back))|try (?:it|that)|proceed
    (?:patch|fix|apply|implement|add) (?:it|that)|sí(?=\W*$|,)|dale|venga|adelante|hazlo|de acuerdo|me parece bien
    sim|pode (?:ser|fazer)|manda ver|fechado|oui|ouais|d'accord|vas-y|allez-y|ça marche|ja|jo|mach (?:das|es|mal)
    einverstanden|passt|va bene|procedi|fallo|да|давай|согласен|делай""",
    "是的|好的|可以|同意|就这样|はい|お願い|それで|了解",
)
FILLER = Cue(
    r"""ok(?:ay)?|k+|alright|all right|right|cool|nice|great|good|fine|perfect|thanks?(?: you)?|thx|ty|well|so|hm+
    ah+|oh|uh|um|lol|please|pls|plz|then|and|just|vale|bueno|perfecto|gracias|por favor|beleza|obrigad[oa]|merci|bon
    danke|gut|bitte|grazie|ок|хорошо|ладно|спасибо""",
    "好|谢谢|请|吧|ありがとう",
)
GO_ON = Cue(
    r"""continue|carry on|keep (?:going|at it)|resume|next step|finish(?: it| up)?|try again|retry|again|until done
    sigue|seguimos|continúa|continuar|continuez|weiter|mach weiter|vai avanti|продолжай|дальше""",
    "继续|続けて",
)
WRAP_UP = Cue(
    r"""commit(?:s|ted|ea)?|push(?: it| up)?|amend|squash|pr|pull request|merge (?:it|this|that)|ship
    (?:re-?)?run (?:the |all |your )*(?:tests?|suite|lint\w*|build|checks?|it|them)|test (?:it|that|this)
    add (?:a |some )?(?:\w+ )?tests?|committe[nr]?|commite[rz]?|закоммить""",
    "提交|コミット",
)
REFUSE = Cue(
    r"""no(?=\W*$|\s*[,.!:;—-]| (?:way|thanks|need|more|we|i|let'?s|that|it|don'?t))|nah|nope|never ?mind|hell no
    (?:forget|skip|drop|scrap|scratch|leave) (?:it|that|this|them|about)
    not (?:worth|happening|going to|gonna|an option|doing)|let'?s not|(?:i'?d )?rather not|absolutely not
    don'?t (?:bother|do (?:it|that))|we(?:'re| are) not|we won'?t|overkill
    too (?:much|heavy|risky|expensive|complex|slow)|out of the question|non-?starter|no-go|pass(?=[,.])|ni hablar
    ni de broma|mejor no|olvídalo|déjalo|deixa (?:pra lá|quieto)|esquece|descartad[oa]|não|nem pensar
    non(?=\s*[,.!])|pas question|laisse tomber|nein|nee
    nö|lieber nicht|auf keinen fall|vergiss|lascia stare|нет|не надо|не стоит""",
    "不要|不用|不行|算了|いいえ|いや|やめ|却下",
)
NEGATION = Cue(
    f"{words.NEGATION}|without|nothing|nobody|forget|skip|avoid|instead of|rather than|nada|sin|sem|sans|ohne|non"
    "|senza|без",
    "不|没|别|ない|ません",
)
UNDO = Cue(
    r"""revert|undo|roll ?back|(?:back|take|rip|pull|roll) (?:[\w.'-]+ ){0,4}(?:back out|back|out)|go back to
    switch back|put (?:[\w.'-]+ ){1,4}back|get rid of (?:it|that)|revierte|deshaz\w*|quítalo|vuelve a|reverte|desfaz
    annule|reviens|rückgängig|wieder raus|zurücknehmen|annulla|откати|верни""",
    "撤销|回滚|还原|戻して|取り消",
)
GIVE_UP = Cue(
    r"""forget|drop|scrap|scratch|ditch|cancel|abandon|kill|replace|remove|get rid of|no (?:more|longer)|not doing
    instead of|rather than|away from|(?:is|'s) (?:off|out|dead)|goes(?=\W*$| away)|never ?mind|won'?t|olvida\w*|ya no
    descart\w+|en (?:vez|lugar) de|quita|esquece|em vez de|oublie|au lieu d\w*|vergiss|statt|doch nicht
    invece|вместо""",
    "不用|放弃|换掉|やめ|の代わり",
)
CORRECT = Cue(
    r"""still (?:fail|brok|red|wrong|crash|happen|get|see|the same|doesn|isn|hang|throw|error|slow|flak)\w*
    still not?(?! sure)
    (?:that|this|it)(?:'?s| is) (?:not (?:what|right|the|correct|it)|wrong|incorrect|worse)
    i (?:said|meant|told you)|i didn'?t (?:ask|tell|say)|what i (?:said|mean)|not what i
    you (?:broke|forgot|missed|misunderstood|shouldn'?t)
    (?:that|this|it) (?:didn'?t|doesn'?t|did not|does not) (?:work|help|fix)
    same (?:error|problem|issue|thing|failure)|wrong (?:file|place|branch|one|way)|no luck
    sigue (?:fallando|igual|sin|mal)|mismo error|te dije|no es eso|eso no es|ainda (?:falha|não)|mesmo erro
    toujours (?:pas|la même)|même erreur|immer noch|gleicher fehler|ancora non|все еще|всё ещё|та же ошибка""",
    "还是不|仍然|不对|まだ|違う",
)
NEW_TOPIC = Cue(
    r"""also|next(?! step)|now(?! it| the| i get| that)|another|separately|unrelated|meanwhile|btw|by the way
    moving on|(?:one |an)?other (?:thing|topic|question)
    (?:new|different|side|second|last|one more) (?:thing|task|topic|question)|something else
    while you'?re (?:at it|there|in)|what'?s next|what (?:else|now)|anything else|otra(?: cosa)?|ahora|además
    también|outra coisa|agora|autre chose|maintenant|ensuite|noch (?:was|etwas)|außerdem|jetzt|als nächstes
    un'?altra cosa|adesso|теперь|ещё""",
    "另外|接下来|还有|次は|別件",
)
REFERS_BACK = Cue(
    r"""it|that|this|those|these|them|instead|then|both|why|you (?:said|suggested|mean)|eso|esto|entonces|isso|ça
    cela|stattdessen|dann|questo|это|тогда""",
    "这个|那个|それ|これ",
)
CHOOSE = Cue(
    r"""go(?:ing)? (?:with|for)|went with|(?:let'?s|we'?ll|just|please|should|to) use|^use|stick(?:ing)? (?:with|to)
    switch(?:ing)? (?:\w+ ){0,3}to|mov(?:e|ing) to|default(?:ing)? to|call it|decided?|decision|settled? on|prefer
    opt for|i'?d rather|instead|rather than|(?:then|let'?s) keep|we'?ll (?:go|do|move|keep)
    we'?re (?:doing|moving|keeping|using)|nos quedamos con|usa|usemos|vamos con|prefiero|en vez de|en lugar de
    vamos de|ficamos com|em vez de|on part sur|on garde|utilise|plutôt|au lieu de|wir nehmen|nimm|statt|lieber
    usiamo|invece|используй|берем|вместо""",
    "改用|采用|就用|选择|决定|にしよう|にします|を使|でいこう",
)
RULE = Cue(
    r"""never|always|must(?:n'?t)?|(?:i|we) (?:don'?t|do not) want
    (?<!i )(?<!we )(?:don'?t|do not)(?! (?:know|think|understand|see|get|worry|care|have to|need to))
    (?:^|(?<=[,;:] )|(?<=and )|(?<=fyi )|(?<=btw ))no (?!idea|problem|worries|luck|it |one |reason )\w+
    (?:has|have|needs?) to (?:stay|remain|keep|still|work|run|fit)
    can(?:'?t|not) (?:change|touch|use|break|add|have)|(?<!the )only(?=\W*$|,| use| touch| change| stop)
    keep (?!going)\S+(?: \S+){0,3} (?:as|in|under|out|the same|un\w+)\S*|(?<!to )keep (?:it|them|everything)|stays
    (?:should|to) stay|leave \S+(?: \S+){0,3} (?:alone|as)|off.limits|not allowed|make sure|avoid|hands off
    without (?:chang|touch|add|break|us)ing|shouldn'?t|should not|at most|no more than|ground rules?|requirement
    frozen|nunca|siempre|nada de|no (?:toques|uses|cambies|se toca|hagas|quiero)|tiene que|se queda|sempre
    não (?:mexa|use|mude)|jamais|toujours|ne \w+ pas|pas de|doit|niemals|nie|keine?n?|muss|darf nicht
    nicht (?:ändern|anfassen)|non toccare|никогда|всегда|нельзя|не (?:трогай|меняй|используй)""",
    "不要|不能|必须|禁止|别动|しないで|必ず",
)
LATER = Cue(
    r"""not (?:today|now|yet|right now|for now|this (?:week|sprint|release|time)|in this (?:pr|change|branch)|until)
    (?<!the )later|tomorrow|tmrw|next (?:week|sprint|month|quarter|release|time)|some ?day|another (?:day|time)
    down the road|(?:don'?t|do not) (?:[\w']+ ){1,5}(?:yet|now|today)|hold off|park (?:it|that|this)|backlog
    postpone\w*|defer\w*|after (?:the )?(?:release|launch|freeze|holidays)
    (?:separate|follow-?up) (?:pr|ticket|change)|no code yet|can wait|todavía no|aún no
    no (?:\w+ ){1,3}(?:todavía|aún|ahora)|más (?:adelante|tarde)|mañana|ainda não|mais tarde|amanhã
    pas (?:maintenant|encore|aujourd'hui|tout de suite)|plus tard|demain|noch nicht|nicht (?:heute|jetzt)|später
    non ancora|più avanti|потом|позже|не сейчас""",
    "以后|先不|暂时不|下次|後で|あとで|今はまだ",
)
REVIEW = Cue(
    r"review(?:er|ed)?|feedback|severity|nit(?:pick)?s?|verdict|findings?|coderabbit|copilot|bugbot|revisión|revue",
    "评审|レビュー",
)

IN_THAT_CASE = Cue(
    r"then|in that case|if so|but|actually|wait(?=,)|entonces|então|alors|dann|allora|тогда", "那就|那么|では"
)

# What an agent's message does

OPTIONS = Cue(
    r"""options?|choices?|alternatives?|approaches|ways?|possibilit(?:y|ies)|candidates|routes|fixes(?=:)|directions
    pick|choose|which (?:one|do you|would you)|could (?:work|do|go)|(?:we|i) (?:can|could)(?=:)|trade-?offs?|prefer
    opciones|alternativas|opções|possibilités|optionen|möglichkeiten|wege|varianten|opzioni|варианты?""",
    "方案|选项|選択肢|案",
)
POSSIBLE = Cue(
    r"""either|can|could|want|should|shall|would you|prefer|options?|whether|two ways|se puede|si può|podemos|puedo
    o bien|quieres|posso|dá para|soit|on peut|je peux|entweder|kann|können|könnten?|possiamo|можно|могу|либо""",
    "可以|要么|できます",
)
COMMIT_TO = Cue(
    r"""i'?ll|i will|i'?m(?: \w+ly| also| now| not| just)? \w+ing|i am \w+ing|let's|^lets(?= (?:go|do|use|try))
    let me|we'?ll|going (?:to|with)
    (?:i|we)(?:'ve| have)? (?:went|chose|chosen|opted|picked|decided|switched|kept|left|used|replaced|settled|moved)
    the (?:\w+ )?(?:fix|plan|design|shape|approach) is|voy a|vamos a|pruebo|opto|elegí|vou|je vais|j'ai choisi
    je pars|ich (?:werde|nehme|verwende|nutze)|сделаю|буду|выбрал""",
    "我会|我将|改用|采用|にします",
)
ROUTINE = Cue(
    r"(?:i'?ll|i will|i'?m|let me|let'?s|going to)(?: \w+ly| also| now| just| first| going to){0,8} (?:re-?)?"
    r"(?:check|read|look|inspect|run|commit|push|stag|verif|confirm|wait|poll|search|pull|open|review|grab|scan|"
    r"format|trac|see|examin|explor|find|locat|investigat|start|reproduc|do(?:ing)? (?:one|a )|tak(?:e|ing) a|"
    r"request|validat|map|narrow|widen|isolat|gather|compar|dig|sweep|clean)\w*"
)
BECAUSE = Cue(
    r"""because|since|given that|so that|to avoid|(?<!want )to keep|that way|otherwise
    (?:that|this|which) (?:keeps|avoids|lets|means)|cuz|porque|ya que|puesto que|para (?:que|evitar)|pois
    parce qu\w+|car|puisque|pour éviter|weil|denn|damit|perché|poiché|потому что|так как|чтобы""",
    "因为|由于|为了|なぜなら",
)
THEREFORE = Cue(
    r"""(?<=[,;—] )so(?! that| far)|so(?= i'| i | we )|^so|therefore|hence|which is why|that'?s why|así que|por eso
    por lo que|de modo que|(?<=, )então|por isso|donc|du coup|deshalb|daher|darum|(?<=, )also|quindi|perciò|поэтому""",
    "所以|因此|ので|だから",
)
INSTEAD_OF = Cue(
    r"""instead of|rather than|in place of|as opposed to|(?<=, )not(?! yet| just| only)|en (?:vez|lugar) de
    em vez de|au lieu d\w*|plutôt qu\w+|(?:an)?statt|anstelle|invece d\w+|вместо""",
    "而不是|而非",
)
FAILED = Cue(
    r"""(?:did|does|do|will|wo)(?:n'?t| not) (?:help|work|fix|solve|change anything|make a difference|hold|cut it)
    (?:changed|changes|fixed|fixes|solves|solved) nothing|(?:made|makes) (?:no difference|(?:it|things) worse)
    no (?:effect|luck)
    still (?:fail|red|wrong|brok|crash|hang|time|error|flak|leak|happen|reproduc|overflow|deadlock|isn'?t|the same)\w*
    same (?:error|failure|crash|result|problem)|but (?:it |that |now )?(?:breaks|broke|fails|failed)|dead end
    not enough|backed (?:\w+ ){0,3}out|(?:i|i'?ve|so i) (?:reverted|undid|rolled \w+ back)
    no (?:arregla|funciona|sirve|ayuda|resuelve)|sigue fallando|he deshecho
    (?:removed|took) (?:it|that) (?:out|again)|put (?:\w+ ){1,2}back|^undone|não (?:resolve|funcion)\w*
    ne (?:marche|change|suffit|règle) (?:pas|rien)|échoue toujours|(?:hilft|reicht|funktioniert) nicht|bringt nichts
    immer noch|non (?:funziona|risolve)|не (?:помог|сработал)\w*""",
    "没有用|无效|仍然失败|没解决|効果がな|直りません",
)
FINISHED = Cue(
    r"""done|fixed|implemented|added|updated|committed|pushed|created|merged|removed|reverted|pass(?:es|ed|ing)?
    green|now|is in|landed|hecho|listo|pasan?|ya|feito|pronto|fait|corrigé|erledigt|fertig|jetzt|fatto|готово""",
    "完成|已|完了|しました",
)
STILL_OPEN = Cue(
    r"""still (?:open(?=[:.])|to do|to be done|missing|pending|outstanding)|(?:left|remains?|yet) to (?:do|be)
    ^to-?do(?=:)|^remaining(?: \w+)?(?=:)|what'?s left(?=:)
    not (?:yet )?(?:done|implemented|written|started|committed|handled)|out of scope
    (?:haven'?t|have not|did not|didn'?t) (?:[\w'.]+ ){0,6}yet|follow-?ups?(?=:)
    (?:as|in|for) a (?:separate |later )?follow-?up|for later|deferred|open (?:items?|questions?)|next steps?(?=:)
    pendiente|falta|queda por|reste à|noch offen|fehlt noch|da fare|осталось""",
    "待办|还没|尚未|未対応|残り",
)
