"""The column names and label values that need no option."""

import re
from itertools import product
from typing import NamedTuple

from verdet.io.spelling import plain_label, plain_name, words_of


def _names(*tiers: str) -> list[frozenset[str]]:
    return [frozenset(map(plain_name, tier.split())) for tier in tiers]


def _each(firsts: str, seconds: str) -> str:
    return " ".join(first + second for first, second in product(firsts.split(), seconds.split()))


_DETECTED = (
    "fraud spam anomaly outlier malicious abnormal defect default toxic unsafe nsfw violation 欺诈 异常 "
    "垃圾邮件 故障 违约 逾期 违规 缺陷"
)
_DETECTED_HEADERS = (
    f"{_DETECTED} {_each('is_ 是否', _DETECTED)} {_each(_DETECTED, '_label _flag 标签')} is_bad bad_flag "
    "bad_label good_bad is_ng is_defective is_anomalous 好坏 好坏标签 好坏客户 是否坏客户 是否不良"
)
_LABEL_NOUNS = f"label labels class category y target value result {_DETECTED}"
_TRUTHS = (
    f"ground_truth truth gt expected 真值 {_each('true_ actual_ gt_ ground_truth_ human_ expected_', _LABEL_NOUNS)} "
    f"{_each(_LABEL_NOUNS, '_true _gt _actual _truth')} "
    f"{_each('真实 实际 人工', '标签 类别 结果 值 判定 标注 审核 审核结果 判定结果 复判')}"
)
_SUBJECTS = "subject subject_id 受试者 人员"
_PEOPLE = (
    "user user_id customer customer_id patient patient_id person person_id speaker speaker_id identity 用户 用户id "
    "客户 客户id 患者 说话人"
)
_SCORED = "anomaly fraud risk spam cm default defect outlier credit liveness live spoof toxicity match similarity"

# For each role, names in tiers, the surest first.
ROLE_NAMES = {
    "score": _names(
        "score scores 分数 得分",
        "similarity similarities sim y_score y_scores cosine cosine_similarity cos_sim llr distance distances dist "
        "probability probabilities prob probs proba y_prob y_proba y_pred_proba y_pred_prob pred_proba pred_prob "
        f"predict_proba predicted_probability anomaly_map anomaly_maps {_each(_SCORED, '_score')} "
        "相似度 分值 距离 概率 评分 风险分 信用分 预测概率 "
        f"{_each('比对 匹配 异常 风险 信用 活体 模型 违规 缺陷', '分数 得分 评分')} "
        f"{_each('违约 欺诈 异常 违规 活体 缺陷 逾期', '概率')}",
    ),
    "label": _names(
        _TRUTHS,
        "label labels 标签 same is_same same_person same_identity same_speaker genuine is_genuine is_match mated "
        "is_mated is_target target_type "
        f"is_live 是否本人 是否同一人 是否活体 {_DETECTED_HEADERS}",
        "y target targets class match actual outcome key type trial_type masks gt_mask 类别 类型",
    ),
    "reference": _names(
        "reference reference_id ref ref_id enroll enrol enroll_id enrollment enrolment template template_id gallery "
        "gallery_id model_id bio_ref_key bio_ref_template_id bio_ref_reference_id file_x file1 img1 image1 path1 utt1 "
        "sample1 图片1 参考样本 注册样本 底库样本 样本1"
    ),
    "probe": _names(
        "probe probe_id probe_key test_id query query_id segment_id probe_template_id file_y file2 img2 image2 path2 "
        "utt2 sample2 图片2 测试样本 探针样本 待测样本 样本2"
    ),
    "reference_subject": _names(
        "reference_subject reference_subject_id ref_subject bio_ref_subject_id claimed claimed_id subject1 subject_a "
        "enroll_subject enroll_speaker speaker1 注册人 注册用户 参考人员 注册人员",
        " ".join(f"reference_{name}" for name in f"{_SUBJECTS} {_PEOPLE}".split()),
    ),
    "probe_subject": _names(
        "probe_subject probe_subject_id real_id subject2 subject_b test_subject test_speaker speaker2 测试人 测试用户 "
        "测试人员",
        " ".join(f"probe_{name}" for name in f"{_SUBJECTS} {_PEOPLE}".split()),
    ),
    "subject": _names(_SUBJECTS, _PEOPLE),
    "attack_type": _names("attack_type probe_attack_type 攻击类型"),
    "sample": _names(
        "sample sample_id 样本 样本id",
        "id file filename path image img utt utterance 文件 文件名",
        "file_path image_path img_path wav wav_path audio 路径 图片 图像 照片 音频",
    ),
}
AMOUNT_NAMES = dict(
    zip(
        ("count", "weight"), _names("count counts 计数 频数", "weight weights sample_weight 权重 样本权重"), strict=True
    )
)
USUAL_NAMES = frozenset({"decision", "ypred"}).union(*(tier for tiers in ROLE_NAMES.values() for tier in tiers))

SIDE_MARKS = (("1", "2"), ("a", "b"), ("0", "1"), ("x", "y"), ("i", "j"), ("left", "right"), ("first", "second"))
_WHO, _WHAT = "subject subj person speaker spk user identity 人员 用户 说话人", "id name 编号"
_SAMPLES = "sample file path img image face photo utt utterance wav audio template 样本 图片 图像 照片 文件 音频"
PAIRED_SUBJECTS, PAIRED_SAMPLES, PAIRED_IDS = _names(
    f"{_WHO} {_each(_WHO, _WHAT)}", f"{_SAMPLES} {_each(_SAMPLES, f'{_WHAT} path file')}", _WHAT
)


class LabelPair(NamedTuple):
    positive: frozenset[str]
    negative: frozenset[str]
    telling: bool
    """Whether the words alone show that their column is the label."""

    @property
    def words(self) -> frozenset[str]:
        return self.positive | self.negative


def _pair(positive: str, negative: str, telling: bool = True) -> LabelPair:
    return LabelPair(frozenset(positive.split()), frozenset(negative.split()), telling)


LIVENESS = _pair("bonafide live genuine 活体 真人", "spoof attack 假体 攻击 非活体")
VERIFICATION = _pair(
    "genuine gen target tgt client same mated match 本人 同一人 同人 匹配",
    "impostor imposter imp nontarget different diff nonmated nonmatch mismatch 非本人 他人 不同人 冒充者 不匹配",
)
DETECTION = _pair(
    f"{_DETECTED} anomalous fraudulent",
    "normal legit legitimate ham benign inlier nonfraud notfraud notspam safe nontoxic "
    "正常 正常邮件 非欺诈 合规 未违约 未逾期",
)
# A column of quality may hold these too, so they do not show that it is the label.
GRADES = _pair(
    "bad ng nok defective 坏 坏客户 坏样本 不良 不良品 次品 不合格", "good ok 好 好客户 好样本 良品 合格", telling=False
)
YES_OR_NO = (
    _pair("1 true", "0 false", telling=False),
    _pair("1", "-1", telling=False),
    _pair("255", "0", telling=False),
    _pair("yes y 是", "no n 否", telling=False),
    _pair("t", "f", telling=False),
    _pair("label1", "label0", telling=False),
)
LABEL_PAIRS = (
    *YES_OR_NO,
    VERIFICATION,
    _pair("positive pos 正例 正样本 阳性", "negative neg 负例 负样本 阴性"),
    LIVENESS,
    DETECTION,
    LabelPair(DETECTION.positive | GRADES.positive, DETECTION.negative | GRADES.negative, False),
)
LABEL_WORDS = frozenset({"real", "fake"}).union(*(pair.words for pair in LABEL_PAIRS))
YES_OR_NO_WORDS = frozenset[str]().union(*(pair.words for pair in YES_OR_NO))
# To let in, and to keep out.
DECISIONS = _pair(
    "accept accepted pass passed allow allowed approve approved 接受 通过 放行 批准",
    "reject rejected fail failed deny denied block blocked decline declined flag flagged alert alarm "
    "拒绝 不通过 拦截 驳回 报警 告警",
)
FAKES = LIVENESS.negative | {"fake", "deepfake", "假", "伪造"}
BAD = DETECTION.positive | GRADES.positive | DECISIONS.negative | FAKES
GOOD = DETECTION.negative | GRADES.negative | LIVENESS.positive | DECISIONS.positive | {"real", "真"}


def plain_labels(values: tuple[object, ...] | list[str]) -> set[str]:
    return {plain_label(str(value)) for value in values}


def _speaks(header: str, words: str | frozenset[str]) -> bool:
    """Latin words count only whole. Chinese has no spaces, so there any part does."""
    own, listed = words_of(header), words.split() if isinstance(words, str) else words
    return any(word in own if word.isascii() else word in header for word in listed)


def speaks_of_time(header: str) -> bool:
    """Whether a header, such as timestamp or created_at, is that of a date or a time."""
    if _speaks(header, "ms latency elapsed match inference response"):
        return False
    return _speaks(header, "t ts dt day date time datetime timestamp 时间 日期") or words_of(header)[-1:] == ["at"]


def speaks_of_detection(*texts: str) -> bool:
    """Whether a header or label, such as fraud or is_spam, belongs to detection work."""
    words = "|".join([*_DETECTED.split(), "anomalous", "坏", "不良", "^(is|good)?(bad|ng)(flag|label)?$"])
    return any(re.search(words, plain_name(text)) for text in texts)


def speaks_of_fakes(header: str) -> bool:
    return any(word in plain_name(header) for word in ("spoof", "fake", "isattack", "是否攻击", "伪造"))


def yes_is_bad(header: str) -> bool | None:
    """Whether 1 under this header, such as is_fraud, not_fraud or is_ok, is the class to keep out."""
    name = plain_name(header).replace("是否", "")
    is_negated = _speaks(header, "no not non") or bool(re.search("^non|[无非未]", name))
    if speaks_of_detection(header) or speaks_of_fakes(header) or "不合格" in name:
        return not is_negated
    return is_negated if _speaks(header, GOOD) else None


def rises_with_the_bad(header: str) -> bool:
    """Whether a score, such as fraud_score or p_fake, is higher for the class to keep out."""
    is_chance = _speaks(header, "p prob proba probability 概率")
    # score_default may be a setting, and a spoof_score is often high for live samples.
    return speaks_of_detection(header if is_chance else header.casefold().replace("default", "")) or (
        is_chance and speaks_of_fakes(header)
    )


def speaks_of_credit(header: str) -> bool:
    return _speaks(header, "credit fico loan 信用 贷款")


def names_the_other_class(header: str) -> bool:
    """Whether 1 in this column, such as is_impostor, may well mean the negative class."""
    return speaks_of_fakes(header) or any(word in plain_name(header) for word in ("impost", "differ", "非本人"))


def speaks_of_prediction(header: str) -> bool:
    """Whether a column holds what a system said, and not the truth."""
    words = "ai hat guess decision output 预测 判定 判决 审批 决策 模型 机器 算法 系统 识别结果 检测结果"
    name = plain_name(header)
    return name not in ROLE_NAMES["label"][0] and (bool(re.search("pred|^yhat", name)) or _speaks(header, words))


def speaks_of_label(header: str) -> bool:
    words = "label labels class truth true actual gt target 标签 类别 真实 实际 人工 是否"
    return _speaks(header, words) or speaks_of_detection(header)


def speaks_of_score(header: str) -> bool:
    words = (
        "p score scores prob proba probability similarity sim distance dist cosine logit llr conf confidence "
        "分数 得分 评分 概率 相似度 距离 置信度"
    )
    return _speaks(header, words) and not speaks_of_quality(header)


def speaks_of_quality(header: str) -> bool:
    return _speaks(header, "quality 质量")


def speaks_of_distance(header: str) -> bool:
    return _speaks(header, "distance distances dist euclidean hamming 距离") and not _speaks(header, "neg negative")


def speaks_of_merit(header: str) -> bool:
    """Whether a high score may mean a good customer or a live face, as a credit score's does."""
    return speaks_of_credit(header) or _speaks(header, "liveness 活体") or plain_name(header) == "评分"


def lets_in(header: str) -> bool | None:
    """Whether a yes in this column, such as approved or blocked, lets the trial in; ``None`` if it does not say."""
    if _speaks(header, DECISIONS.negative - {"flag"}):
        return False
    return _speaks(header, DECISIONS.positive) or None
