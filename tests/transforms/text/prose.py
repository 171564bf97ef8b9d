"""Short articles in scripts that have no spaces between words."""

UNSPACED = {
    "zh": "这座海边的小城从前靠打鱼为生，天还没亮，码头上就挤满了等着出海的人。后来鱼越来越少，"
    "年轻人纷纷去了外地，街上的店铺关了一半。直到2015年，一位退休的老师把空着的仓库改成书店，"
    "情况才慢慢有了变化。游客先是为书店而来，接着发现了灯塔、老街和新鲜的早市。"
    "如今每到夏天，旅馆总是住满，不少离开的人也回来开起了饭馆。",
    "ja": "山のふもとにある駅は、一日に数本しか列車が止まりません。それでも毎朝、近くに住む人たちが交代で"
    "待合室を掃除し、季節の花を飾っています。秋になると紅葉を見に来る客が増え、駅前の小さな食堂では"
    "温かいそばがよく売れます。駅長だった祖父は、この場所が町の玄関なのだといつも話していました。",
    "th": "หมู่บ้านของเราตั้งอยู่ริมแม่น้ำสายเล็กที่ไหลลงมาจากภูเขาทางทิศเหนือ "
    "ทุกเช้าชาวบ้านจะพายเรือนำผักและผลไม้ไปขายที่ตลาดในเมือง "
    "เมื่อถึงฤดูฝนน้ำจะขึ้นสูงจนท่วมทุ่งนาเกือบทั้งหมด "
    "เด็กจึงต้องนั่งเรือไปโรงเรียนแทนการขี่จักรยาน "
    "ปีที่แล้วมีการสร้างสะพานใหม่ทำให้การเดินทางสะดวกกว่าเดิมมาก",
}
ENGLISH = (
    "The harbour was dug by hand in a single summer, and for a hundred years it gave work to most of the "
    "town. When the ships grew too large to pass its narrow mouth, trade moved along the coast, and the "
    "warehouses stood empty. Today they hold a market, two schools and a museum that tells how all of "
    "this came about, with maps drawn by the first pilots."
)
