"""The column names and label values that need no option."""

import re
from typing import NamedTuple

from verdet.io.spelling import plain_name


def _names(*tiers: str) -> list[frozenset[str]]:
    return [frozenset(map(plain_name, tier.split())) for tier in tiers]


_DETECTED = "fraud spam anomaly outlier malicious abnormal defect default 欺诈 异常 垃圾邮件 故障 违约"
_DETECTED_HEADERS = " ".join(f"{word} is_{word} {word}_label 是否{word}" for word in _DETECTED.split())
_SUBJECTS = "subject subject_id 受试者 人员"
_PEOPLE = (
    "user user_id customer customer_id patient patient_id person person_id speaker speaker_id identity 用户 用户id "
    "客户 客户id 患者 说话人"
)

# For each role, names in tiers: a name of an earlier tier wins over one of a later tier.
ROLE_NAMES = {
    "score": _names(
        "score scores 分数 得分",
        "similarity sim similarity_score match_score y_score cosine cosine_similarity cos_sim llr distance dist "
        "probability prob proba y_prob y_proba anomaly_score fraud_score risk_score spam_score cm_score "
        "相似度 分值 比对分数 "
        "匹配分数 距离 概率 风险分 异常分数",
    ),
    "label": _names(
        "label labels y_true ground_truth true_label 标签 真实标签",
        "truth gt same is_same same_person genuine is_genuine is_match mated is_mated is_target target_type "
        f"是否本人 是否同一人 真值 {_DETECTED_HEADERS}",
        "y target class match actual outcome key type trial_type 类别 类型",
        "decision",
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
USUAL_NAMES = frozenset().union(*(tier for tiers in ROLE_NAMES.values() for tier in tiers))


class LabelPair(NamedTuple):
    positive: frozenset[str]
    negative: frozenset[str]
    telling: bool
    """Whether the words alone show that their column is the label."""


def _pair(positive: str, negative: str, telling: bool = True) -> LabelPair:
    return LabelPair(frozenset(positive.split()), frozenset(negative.split()), telling)


LIVENESS = _pair("bonafide live genuine 活体 真人", "spoof attack 假体 攻击 非活体")
DECISIONS = _pair("accept accepted pass allow 接受 通过", "reject rejected fail deny 拒绝 不通过")
LABEL_PAIRS = (
    _pair("1 true", "0 false", telling=False),
    _pair("1", "-1", telling=False),
    _pair("yes y 是", "no n 否", telling=False),
    _pair("t", "f", telling=False),
    _pair(
        "genuine target tgt client same mated match 本人 同一人 同人 匹配",
        "impostor imposter imp nontarget different diff nonmated nonmatch mismatch 非本人 他人 不同人 冒充者 不匹配",
    ),
    _pair("positive pos 正例 正样本 阳性", "negative neg 负例 负样本 阴性"),
    LIVENESS,
    _pair(
        f"{_DETECTED} anomalous fraudulent",
        "normal legit legitimate ham benign inlier nonfraud notfraud notspam 正常 正常邮件 非欺诈",
    ),
)
LABEL_WORDS = frozenset().union(*(pair.positive | pair.negative for pair in LABEL_PAIRS), {"real", "fake"})


def speaks_of_time(header: str) -> bool:
    """Whether a header, such as timestamp or created_at, is that of a date or a time."""
    words = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold())
    if {"ms", "latency", "elapsed", "match", "inference", "response"} & set(words):
        return False
    times = {"t", "ts", "dt", "day", "date", "time", "datetime", "timestamp"}
    return bool(times & set(words)) or words[-1] == "at" or "时间" in header or "日期" in header


def speaks_of_detection(*texts: str) -> bool:
    """Whether a header or label, such as fraud or is_spam, belongs to detection work."""
    return any(word in plain_name(text) for text in texts for word in [*_DETECTED.split(), "anomalous"])


def names_the_other_class(header: str) -> bool:
    """Whether 1 in this column, such as is_impostor, may well mean the negative class."""
    return any(word in plain_name(header) for word in ("impost", "spoof", "fake", "differ", "非本人"))
