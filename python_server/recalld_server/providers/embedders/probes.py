"""Texts from which an embedder's scale of cosines is measured. They were written by a model."""

# Questions, each with a statement that answers it and has nothing to do with the others.
QUESTIONS_AND_ANSWERS = (
    ("What instrument do I play?", "I have been taking cello lessons since spring."),
    ("Where does my brother work?", "My brother just started as a nurse at the county hospital."),
    ("When is the roof being fixed?", "The roofers are coming on the 14th to replace the tiles."),
    ("Which database did we choose?", "We decided to keep the orders in MySQL for now."),
    ("What can't I eat?", "I get very sick from shellfish, so I avoid it."),
    ("How much is the gym?", "The fitness club charges 35 euros a month."),
    ("What car do I drive?", "I bought a used blue Skoda estate last winter."),
    ("Why was the train late?", "A signal failure held our train outside the station for an hour."),
    ("What is my cat called?", "We named the kitten Biscuit."),
    ("Who is teaching the pottery class?", "Our ceramics teacher is a retired Danish potter."),
    ("What did I plant this year?", "There are tomatoes and runner beans in the vegetable bed."),
    ("How do I reset the router?", "Hold the button on the modem for ten seconds to restart it."),
)

# Statements on unrelated subjects, by language. A model that doesn't know a language finds all
# texts in it alike, and these show by how much.
BACKGROUND = (
    (
        "La biblioteca cierra antes los viernes.",
        "Mi vecino colecciona sellos antiguos.",
        "El puente estará en obras hasta otoño.",
        "Hay que cambiar la bombilla del pasillo.",
        "Los pingüinos no pueden volar.",
    ),
    (
        "Le musée a prolongé son exposition.",
        "Ma tante tricote une écharpe verte.",
        "La rivière a débordé cette nuit.",
        "Il faut renouveler le contrat d'assurance.",
        "Les abeilles dansent pour communiquer.",
    ),
    (
        "Der Aufzug ist schon wieder kaputt.",
        "Mein Onkel züchtet Brieftauben.",
        "Die Wahl findet im Herbst statt.",
        "Wir müssen noch die Fenster putzen.",
        "Der Vulkan ist seit Jahren ruhig.",
    ),
    (
        "В подъезде опять не горит свет.",
        "Мой дед собирает старые монеты.",
        "Озеро замёрзло в ноябре.",
        "Нужно продлить страховку.",
        "Хор репетирует по средам.",
    ),
    (
        "图书馆星期五提前关门。",
        "我的邻居喜欢收集旧邮票。",
        "这座桥要修到秋天。",
        "走廊的灯泡该换了。",
        "企鹅是不会飞的鸟。",
    ),
    (
        "エレベーターがまた故障しています。",
        "叔父は伝書鳩を飼っています。",
        "湖は十一月に凍りました。",
        "保険の更新をしなければなりません。",
        "合唱団は水曜日に練習します。",
    ),
    (
        "박물관이 전시를 연장했습니다.",
        "이모가 초록색 목도리를 뜨고 있어요.",
        "어젯밤에 강이 넘쳤습니다.",
        "창문을 닦아야 해요.",
        "펭귄은 날지 못합니다.",
    ),
    (
        "المكتبة تغلق مبكرا يوم الجمعة.",
        "جاري يجمع الطوابع القديمة.",
        "الجسر مغلق للصيانة.",
        "يجب تجديد عقد التأمين.",
        "البركان هادئ منذ سنوات.",
    ),
    (
        "लिफ्ट फिर से खराब है।",
        "मेरे चाचा कबूतर पालते हैं।",
        "झील नवंबर में जम गई।",
        "खिड़कियाँ साफ़ करनी हैं।",
        "पेंगुइन उड़ नहीं सकते।",
    ),
)
