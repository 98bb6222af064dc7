"""Texts on which every tokenizer is checked, whatever corpus the user gives."""

SAMPLES = (
    "The committee's report, published on 3 March 2021, found that prices had risen by 12.5%.",
    "She said: \"I don't know where they've gone - and I wouldn't tell you if I did!\"",
    "def mean(values):\n    if not values:\n\t\treturn None\n    return sum(values) / len(values)\n",
    "  two spaces,   three,\r\n\r\nand a line that ends in one ",
    "Où est l'hôtel ? Größe, señor, İstanbul, Ελλάδα, Москва, 東京, 서울, भारत, தமிழ், ไทย, مَرْحَبًا 🙂",
)
